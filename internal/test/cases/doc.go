// Package cases holds only tests: faults that Karpenter's users reported, the incidents of
// examples/incidents, and what karp promises about a node's life. Each is a file of manifests or a
// scenario, with the right result in a test. The set-ups are reductions with made-up names and figures.
package cases
