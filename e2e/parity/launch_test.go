//go:build e2e

package parity

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/e2e/internal/harness"
	"github.com/karp-sh/karp/e2e/internal/parity"
	"github.com/karp-sh/karp/e2e/internal/site"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/sim/livekubelet"
	"github.com/karp-sh/karp/internal/test/awstest"
)

// starter starts an autoscaler with some flags.
type starter func(flags ...string) (stop func())

// launcher has one autoscaler launch rows.
type launcher struct {
	*site.Site
	t        *testing.T
	recorder *recorder

	mutex sync.Mutex
	// booting holds the claims whose instances may join, by provider ID.
	booting map[string]*api.NodeClaim
}

// launchAll saves each row's record in a folder.
func launchAll(t *testing.T, s *site.Site, start starter, rows parity.Table, dir string) {
	l := &launcher{Site: s, t: t, recorder: newRecorder(t, s), booting: map[string]*api.NodeClaim{}}
	s.Account.Change(func(w *awstest.World) {
		w.Refusal = func(instanceType, _ string, spot bool) string {
			if spot && slices.ContainsFunc(rows, func(row parity.Row) bool { return slices.Contains(row.NoSpot, instanceType) }) {
				return "InsufficientInstanceCapacity"
			}
			return ""
		}
	})
	s.Boot(t, 0, l.machineOf)
	for _, group := range rows.BySetup() {
		l.setNetwork(group[0].Setup)
		demands := map[string]string{}
		for _, row := range group {
			l.provide(&row)
			first, demand, err := row.Manifests()
			s.Must(err)
			s.Apply(expand(first, l.recorder.names))
			demands[row.Name] = expand(demand, l.recorder.names)
		}
		stop := start(append(strings.Fields(group[0].Setup.Flags), "--disable-leader-election")...)
		l.launch(group, demands, dir)
		stop()
	}
	checkNothingForbidden(t, s)
}

// provide makes what a row needs in the account.
func (l *launcher) provide(row *parity.Row) {
	for _, reservation := range row.Reservations {
		l.Account.Reserve(reservation)
	}
	if row.PlacementGroup != nil {
		l.Account.AddPlacementGroup(*row.PlacementGroup)
	}
}

func (l *launcher) setNetwork(setup parity.Setup) {
	const describeCluster = "eks:DescribeCluster"
	l.Account.Change(func(w *awstest.World) {
		if w.Shifts = nil; setup.ShiftedZoneID != "" {
			w.Shifts = []awstest.Shift{{ZoneID: setup.ShiftedZoneID, Expires: time.Now().Add(time.Hour)}}
		}
	})
	l.Account.Heal(describeCluster)
	if setup.ServiceIPv6CIDR != "" {
		l.Account.Inject(describeCluster, awstest.Always, awstest.IPv6Services(setup.ServiceIPv6CIDR))
	}
	l.Must(l.Client.CoreV1().Services(site.Namespace).Delete(l.t.Context(), "kube-dns", metav1.DeleteOptions{}))
	l.ServeDNS(cmp.Or(setup.DNS, site.DNS))
}

func (l *launcher) launch(rows parity.Table, demands map[string]string, dir string) {
	// On a busy machine Karpenter takes so long over more that it ends its new instances as leaked.
	const atOnce = 20
	var going parity.Table
	for some := range slices.Chunk(l.untilAll("resolved", rows, (*view).resolved), atOnce) {
		for _, row := range some {
			l.Apply(demands[row.Name])
		}
		going = append(going, l.untilAll("launched or refused", some, (*view).answered)...)
	}
	// No node joins sooner, since an autoscaler may learn a type's size from one row's node and tell it of another's.
	l.mutex.Lock()
	for _, claim := range l.Claims() {
		l.booting[claim.Status.ProviderID] = &claim
	}
	l.mutex.Unlock()
	l.untilAll("running and tagged", going, (*view).finished)
	l.recorder.awaitQuiet(rows)
	l.recorder.save(rows, dir)
}

// untilAll is patient for as long as rows keep getting there. It returns those that have, so that one which is stuck holds up no other.
func (l *launcher) untilAll(what string, rows parity.Table, done func(*view, *parity.Row) bool) parity.Table {
	const patience = 3 * time.Minute
	waiting, began := slices.Clone(rows), time.Now()
	for progress, pause := began, time.Second; len(waiting) > 0 && time.Since(progress) < patience; {
		time.Sleep(pause)
		l.Must(l.Alive())
		looked := time.Now()
		v, before := look(l.Site), len(waiting)
		pause = time.Second + 2*time.Since(looked) // A look lists everything, and must leave the autoscaler its CPU.
		if waiting = slices.DeleteFunc(waiting, func(row parity.Row) bool { return done(v, &row) }); len(waiting) < before {
			progress = time.Now()
		}
	}
	l.t.Logf("%d rows are %s (%v)", len(rows)-len(waiting), what, time.Since(began).Round(time.Second))
	for _, stuck := range waiting {
		l.t.Errorf("row %s is not %s", stuck.Name, what)
		rows = slices.DeleteFunc(slices.Clone(rows), func(row parity.Row) bool { return row.Name == stuck.Name })
	}
	return rows
}

// machineOf joins with the labels and taints of its user data, and is as large as its claim says.
func (l *launcher) machineOf(instance *awstest.Instance) (livekubelet.Machine, error) {
	l.mutex.Lock()
	claim := l.booting[instance.ProviderID()]
	l.mutex.Unlock()
	if claim == nil {
		return livekubelet.Machine{}, nil
	}
	boot, err := parity.ReadUserData(instance.UserData)
	if err != nil {
		return livekubelet.Machine{}, err
	}
	if len(boot.Taints) == 0 {
		// A custom image must see to this itself.
		boot.Taints = []corev1.Taint{{Key: model.TaintUnregistered, Effect: corev1.TaintEffectNoExecute}}
	}
	boot.Labels[corev1.LabelHostname] = instance.ID
	return livekubelet.Machine{Joins: instance.Launched, Node: &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: instance.ID, Labels: boot.Labels},
		Spec:       corev1.NodeSpec{ProviderID: instance.ProviderID(), Taints: boot.Taints},
		Status:     corev1.NodeStatus{Capacity: claim.Status.Capacity, Allocatable: claim.Status.Allocatable},
	}}, nil
}

// view is how far each row has got, by its name.
type view struct {
	classes, pools map[string][]metav1.Condition
	claims         map[string]api.NodeClaim
	running, named map[string]bool
	// refused lists the Events only if it is called.
	refused func(row string) bool
}

func look(s *site.Site) *view {
	v := &view{
		classes: map[string][]metav1.Condition{}, pools: map[string][]metav1.Condition{}, claims: map[string]api.NodeClaim{},
		running: map[string]bool{}, named: map[string]bool{},
	}
	for _, class := range harness.List[api.EC2NodeClass](s.Cluster, harness.Classes) {
		v.classes[class.Name] = class.Status.Conditions
	}
	for _, pool := range harness.List[api.NodePool](s.Cluster, harness.Pools) {
		v.pools[pool.Name] = pool.Status.Conditions
	}
	for _, claim := range s.Claims() {
		v.claims[claim.Spec.NodeClassRef.Name] = claim
	}
	v.refused = func(row string) bool {
		return slices.ContainsFunc(s.Events("FailedScheduling"), func(event corev1.Event) bool {
			return event.InvolvedObject.Name == row && event.ReportingController != corev1.DefaultSchedulerName
		})
	}
	for _, pod := range s.Pods("") {
		v.running[pod.Name] = pod.Status.Phase == corev1.PodRunning
	}
	for _, instance := range s.Account.Instances() {
		v.named[instance.Tags[classTag]] = instance.Tags["Name"] != ""
	}
	return v
}

func isReady(conditions []metav1.Condition) bool {
	return meta.IsStatusConditionTrue(conditions, model.ConditionReady)
}

func (v *view) usable(row *parity.Row) bool {
	return isReady(v.classes[row.Name]) && (row.Claim != nil || isReady(v.pools[row.Name]))
}

// resolved cannot wait for a bad class to be unready, which Karpenter may never say.
func (v *view) resolved(row *parity.Row) bool {
	return v.usable(row) || !row.Launches() && !isReady(v.classes[row.Name]) && len(v.classes[row.Name]) > 0
}

func (v *view) answered(row *parity.Row) bool {
	return v.claims[row.Name].Status.ProviderID != "" || !row.Launches() && (!v.usable(row) || v.refused(row.Name))
}

func (v *view) finished(row *parity.Row) bool {
	claim := v.claims[row.Name]
	return claim.Status.ProviderID == "" || isReady(claim.Status.Conditions) && v.named[row.Name] && (!row.HasPod() || v.running[row.Name])
}

func checkNothingForbidden(t *testing.T, s *site.Site) {
	t.Helper()
	requests := must(s.Requests())(t)
	if len(requests) == 0 {
		t.Error("the audit log is empty")
	}
	for _, request := range requests {
		if request.Forbidden() {
			t.Errorf("%s may not %s", request.User.Username, request.Kind())
		}
	}
}
