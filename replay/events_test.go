package replay

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func texts(t *testing.T, filter Filter, paths ...string) (lines []string) {
	t.Helper()
	must(t, Events(t.Context(), Source{Paths: paths}, filter, func(e Event) error {
		lines = append(lines, e.Text)
		return nil
	}))
	return lines
}

func TestEventsOfOnePodAreWordedWithItsName(t *testing.T) {
	dir := twoHours(t)
	want := []string{
		"pod shop/web-1 is ready on node-new",
		"evict 2 pods (shop/web-1, shop/web-2) from node node-new",
		"decision 35 (evict) was answered: not evicted: shop/web-2 (a PodDisruptionBudget forbids it)",
		"pod shop/web-1 is gone",
	}
	for _, name := range []string{"web-1", "shop/web-1"} {
		if diff := cmp.Diff(want, texts(t, Filter{Objects: []string{name}}, dir)); diff != "" {
			t.Error(diff)
		}
	}
}

func TestFilters(t *testing.T) {
	dir, pod := twoHours(t), []string{"pod"}
	for _, c := range []struct {
		filter Filter
		want   int
	}{
		{Filter{}, 41},
		{Filter{Kinds: []string{"decision"}}, 2},
		{Filter{Kinds: []string{"evict", "outcome"}}, 2},
		{Filter{Kinds: pod, Pools: []string{"batch"}}, 2},
		{Filter{Kinds: pod, Pools: []string{"general"}}, 0},
		{Filter{Kinds: pod, Objects: []string{"shop/web"}}, 3},
		{Filter{Kinds: pod, Objects: []string{"i-new"}}, 2},
		{Filter{Kinds: []string{"delete-claim"}, Objects: []string{"node-new"}}, 1},
		{Filter{FirstSeq: 33, LastSeq: 35}, 3},
		{Filter{Since: "04:00", Until: "04:00"}, 1},
		{Filter{Since: "2026-03-01T06:29:00+02:00", Until: "2026-03-01 04:29"}, 4},
		{Filter{Since: "-30m"}, 4},
		{Filter{Since: "30m", Until: "06:00"}, 4},
		{Filter{Since: "02:00", Until: "+29m"}, 22},
	} {
		if got := texts(t, c.filter, dir); len(got) != c.want {
			t.Errorf("%+v picked %d events, want %d: %q", c.filter, len(got), c.want, got)
		}
	}
}

func TestBadFiltersAreNamed(t *testing.T) {
	source := Source{Paths: []string{twoHours(t)}}
	for want, filter := range map[string]Filter{
		`no kind "pods"`:            {Kinds: []string{"pods"}},
		`"yesterday" is not a time`: {Since: "yesterday"},
		"after it ends":             {Since: "end", Until: "start"},
	} {
		if err := Events(t.Context(), source, filter, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
