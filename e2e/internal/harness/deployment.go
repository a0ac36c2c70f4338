//go:build e2e

package harness

import "fmt"

// Deployment gives a manifest whose pods have the label app=name, and a spec in YAML's flow style.
func Deployment(name string, replicas int, podSpec string) string {
	return fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  replicas: %[2]d
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec: %[3]s
`, name, replicas, podSpec)
}
