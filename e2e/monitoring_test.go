//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/karp-sh/karp/e2e/internal/harness"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/engine/projection"
	"github.com/karp-sh/karp/internal/test/awstest"
	pb "github.com/karp-sh/karp/proto"
)

// queries returns each query of the dashboard and the alerts, followed by the text that shows its labels.
func queries(t *testing.T) []string {
	t.Helper()
	read := func(name string) []byte {
		text, err := os.ReadFile(harness.RepoPath(name))
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	var dashboard struct {
		Panels []struct {
			Targets []struct{ Expr, LegendFormat string }
		}
	}
	var alerts struct {
		Groups []struct {
			Rules []struct {
				Alert, Expr string
				Annotations struct{ Summary string }
			}
		}
	}
	err := errors.Join(json.Unmarshal(read("deploy/chart/monitoring/dashboard.json"), &dashboard), yaml.Unmarshal(read("deploy/chart/monitoring/alerts.yaml"), &alerts))
	if err != nil || len(dashboard.Panels) == 0 || len(alerts.Groups) != 1 {
		t.Fatalf("reading the dashboard and the alerts: %v", err)
	}
	var all []string
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			all = append(all, target.Expr+" "+target.LegendFormat)
		}
	}
	for _, rule := range alerts.Groups[0].Rules {
		all = append(all, rule.Expr+" "+rule.Annotations.Summary)
		if !strings.Contains(string(read("docs/alerts.md")), "\n## "+rule.Alert+"\n") {
			t.Errorf("docs/alerts.md does not say what to do about %s", rule.Alert)
		}
	}
	return all
}

// lacking names the metrics and labels that a query uses and a scrape does not have.
func lacking(query, scrape string) []string {
	var missing, series []string
	for _, name := range regexp.MustCompile(`\b(karp|karpenter|operator|process|go)_\w+`).FindAllString(query, -1) {
		line := regexp.MustCompile(`(?m)^` + name + `[{ ].*`).FindString(scrape)
		if series = append(series, line); line == "" {
			missing = append(missing, name)
		}
	}
	if len(series) == 0 {
		return []string{"any metric in " + query}
	}
	for _, match := range regexp.MustCompile(`by \(([\w, ]+)\)|[{,](\w+)[=!]|\{\{(\w+)\}\}|\$labels\.(\w+)`).FindAllStringSubmatch(query, -1) {
		for label := range strings.SplitSeq(strings.Join(match[1:], ""), ", ") {
			fromPrometheus := label == "job" || label == "instance"
			if !fromPrometheus && !regexp.MustCompile(`[{,]`+label+`="`).MatchString(strings.Join(series, "")) {
				missing = append(missing, fmt.Sprintf("the label %s in %s", label, query))
			}
		}
	}
	return missing
}

// Many metrics have no series until something happens, so a little of everything does.
func TestDashboardAndAlertsUseOnlyWhatIsExported(t *testing.T) {
	a := newOnAWS(t, harness.Shared(t), "--feature-gates", allGates, "--enable-zonal-shift")
	a.karp.Args = append(a.karp.Args, "--interruption-queue", a.account.Cluster)
	a.bootInstances(t)
	a.account.Inject("pricing:GetProducts", awstest.Always, awstest.Fail(http.StatusBadRequest, "AccessDeniedException"))
	a.account.Inject(createFleet, 1, awstest.Fail(http.StatusBadRequest, "InvalidParameterValue"))
	a.account.Reserve(awstest.Reservation{ID: "cr-0123456789abcdef0", Type: "c5.large", Zone: awstest.Region + "b", Count: 1, Tags: map[string]string{"team": "web"}})
	class := strings.Replace(a.nodeClass(), "spec:\n", "spec:\n  capacityReservationSelectorTerms: [{tags: {team: web}}]\n", 1)
	a.Apply(class + "---" + strings.Replace(oneTypePool, "  template:", "  limits: {cpu: 100}\n  template:", 1) + "---" + webDeployment(podsPerNode+1))
	a.Apply(strings.Replace(staticPool, "replicas: 1", "replicas: 0", 1) + "---" + buffer("spare", "scalableRef: {kind: Deployment, name: web}, replicas: 0") + `---
{apiVersion: karpenter.sh/v1alpha1, kind: NodeOverlay, metadata: {name: discount}, spec: {requirements: [], priceAdjustment: "-10%"}}`)
	var guarded api.NodePool
	projection.SetGuard(&guarded, []*pb.Measure{{
		Kind: pb.Measure_KIND_BAR_TYPE, Pool: "default", Workload: 1, InstanceType: "m5.large", UntilMs: time.Now().Add(time.Hour).UnixMilli(),
	}}, "")
	patch(a.Cluster, harness.Pools, "default", "metadata", metav1.ObjectMeta{Annotations: guarded.Annotations})
	a.karp.Start()
	a.Eventually("two nodes are ready", a.fleetOf(2, nil))
	a.Eventually("the pods run", a.Running(webPods, podsPerNode+1))
	scrapes := a.karp.Metrics()
	a.account.Notify(t, "EC2 Instance Rebalance Recommendation", fmt.Sprintf(`{"instance-id":%q}`, a.account.Instances()[0].ID))
	a.Scale("web", 0)

	all := queries(t)
	a.Eventually(fmt.Sprintf("all %d queries have their series", len(all)), func() error {
		missing, now := map[string]bool{}, a.karp.Metrics()
		for _, query := range all {
			for _, what := range lacking(query, scrapes+now) {
				missing[what] = true
			}
		}
		if len(missing) > 0 {
			return fmt.Errorf("missing:\n%s", strings.Join(slices.Sorted(maps.Keys(missing)), "\n"))
		}
		return nil
	})
	a.checkTemplateNamesEveryCall(t)
	if got := lacking("sum by (pool) (karp_role + karp_roles)", scrapes); len(got) != 2 {
		t.Errorf("a wrong label and a wrong metric gave %q", got)
	}
}
