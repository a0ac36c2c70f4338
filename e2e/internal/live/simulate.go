//go:build e2e

package live

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"

	"github.com/karp-sh/karp/e2e/internal/demand"
	"github.com/karp-sh/karp/e2e/internal/harness"
)

// simulate leaves the demand as a scenario, and has the karp that is being measured simulate it.
func simulate(c *harness.Cluster, karp string, d demand.Demand, dir string) (figures Simulated) {
	s, err := d.Scenario()
	c.Must(err)
	var text bytes.Buffer
	c.Must(s.Write(&text))
	path := filepath.Join(dir, "scenario.yaml")
	c.Must(os.WriteFile(path, text.Bytes(), 0o600))
	result := c.RunProgram(karp, "simulate", path, "--log", filepath.Join(dir, "simulated"), "-o", "json")
	if result.Code != 0 {
		c.Must(errors.New("karp simulate: " + result.Stderr))
	}
	c.Must(json.Unmarshal([]byte(result.Stdout), &figures))
	return figures
}
