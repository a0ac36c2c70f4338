package top

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/karp-sh/karp/replay"
)

// fleet has nodes whose price and use both rise with their number.
func fleet(nodes int) *View {
	cpu := func(millis int) corev1.ResourceList {
		return corev1.ResourceList{corev1.ResourceCPU: *resource.NewMilliQuantity(int64(millis), resource.DecimalSI)}
	}
	v := &View{State: &replay.State{Role: "leader", Synced: true}}
	for i := range nodes {
		v.Nodes = append(v.Nodes, replay.NodeState{
			Node: fmt.Sprintf("node-%02d", i), Claim: "claim", PricePerHour: float64(i + 1), Requested: cpu(40 * i), Allocatable: cpu(4000),
			Reason: "a pod\x1b[2J with a very long name, which only a wide terminal shows, holds it to the very end",
		})
	}
	return v
}

func TestKeysMoveThroughTheNodes(t *testing.T) {
	const width, height = 80, 10
	s := &screen{view: fleet(51), order: ByPrice}
	for _, step := range []struct{ typed, shown, foot string }{
		{"", "node-50  ", "Nodes 1-5 of 51, by price"},
		{"k", " 50% of 4", "Nodes 1-5 "},
		{"j\x1b[B?", "node-44  ", "Nodes 3-7 "},
		{"\x1b[6~ b", "node-39  ", "Nodes 8-12 "},
		{strings.Repeat(" ", 99), "node-00  ", "Nodes 47-51 "},
		{"s", "node-00  ", "Nodes 1-5 of 51, by cpu"},
		{strings.Repeat("\x1b[C", 99), "to the very end", "Nodes 1-5 "},
		{"h", "\nnode-00  ", "Nodes 1-5 "},
	} {
		for _, k := range keysIn(step.typed) {
			s.press(k)
		}
		lines := s.layOut(width, height)
		page := strings.Join(lines, "\n")
		tooWide := slices.ContainsFunc(lines, func(line string) bool { return len(line) > width })
		if !strings.Contains(page, step.shown) || !strings.HasPrefix(lines[len(lines)-1], step.foot) || len(lines) != height || tooWide || strings.Contains(page, "\x1b") {
			t.Errorf("after %q, want %q and %q:\n%s", step.typed, step.shown, step.foot, page)
		}
	}
}

func TestAFailedRefreshKeepsTheNodesAndSaysSo(t *testing.T) {
	s := &screen{view: fleet(1), order: ByName, column: 40, failure: errors.New("no replica answers")}
	if page := strings.Join(s.layOut(80, 24), "\n"); !strings.Contains(page, "OUT OF DATE: no replica answers") || !strings.Contains(page, "node-00") {
		t.Error(page)
	}
}

func TestTheScreenFitsAnyTerminal(t *testing.T) {
	for nodes := range 3 {
		for size := 1; size < 8; size++ {
			if lines := (&screen{view: fleet(nodes), order: ByName}).layOut(size, size); len(lines) > size || len(lines[0]) > size {
				t.Errorf("%d nodes in %[2]d by %[2]d: %q", nodes, size, lines)
			}
		}
	}
}
