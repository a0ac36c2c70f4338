//go:build e2e

package harness

import "fmt"

// Deployment gives a manifest whose pods have the label app=name, and one container with more fields in YAML's flow style.
// Lines that are added to it, six spaces in, go into the pod's spec.
func Deployment(name string, replicas int, container string) string {
	return fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  replicas: %[2]d
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      containers: [{name: main, image: example.com/app, %[3]s}]
`, name, replicas, container)
}
