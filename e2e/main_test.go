//go:build e2e

// Package e2e tests karp's programs against a real control plane. `make e2e` runs it.
package e2e

import (
	"os"
	"testing"

	"github.com/karp-sh/karp/e2e/internal/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }
