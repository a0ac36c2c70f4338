//go:build e2e

package harness

import (
	"os"
	"path/filepath"
	"testing"
)

// auditPolicy records each request of a ServiceAccount. The test and Kubernetes' own controllers have none.
const auditPolicy = `
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - {level: Metadata, userGroups: ["system:serviceaccounts"]}
`

// Audited is Dedicated, with the API server's audit log in a file. It lacks strictOwners, as
// Kubernetes does by default, because Karpenter's role cannot create claims under that.
func Audited(t testing.TB, auditLog string, crdFolders ...string) *Cluster {
	t.Helper()
	policy := filepath.Join(t.TempDir(), "audit-policy.yaml")
	if err := os.WriteFile(policy, []byte(auditPolicy), 0o600); err != nil {
		t.Fatal(err)
	}
	const neverRotateMiB = "100000"
	return dedicated(t, []string{
		"--audit-policy-file", policy, "--audit-log-path", auditLog, "--audit-log-maxsize", neverRotateMiB,
		// The second range lets a test give kube-dns an IPv6 address.
		"--service-cluster-ip-range", "10.96.0.0/16,fd00:96::/108",
	}, crdFolders)
}
