package livecloud

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/karp-sh/karp/internal/sim/cloudworld"
	"github.com/karp-sh/karp/internal/sim/livekubelet"
	"github.com/karp-sh/karp/internal/sim/scenario"
)

// quickBoot is the boot time without --world. Someone is waiting in real time.
const quickBoot = 2 * time.Second

// loadWorld refuses a world that asks for what only `karp simulate` plays.
func loadWorld(path string) (*scenario.Scenario, error) {
	if path == "" {
		quick := scenario.New()
		quick.World = scenario.World{Boot: quickBoot}
		return quick, nil
	}
	s, err := scenario.Load(path)
	if err != nil {
		return nil, err
	}
	var unplayed []string
	note := func(key string, given bool) {
		if given && !slices.Contains(unplayed, key) {
			unplayed = append(unplayed, key)
		}
	}
	note("watchLag", s.World.WatchLag != 0)
	for _, rule := range s.World.Nodes {
		note("nodes.first", rule.First != 0)
		note("nodes.taint", rule.Taint != nil)
		note("nodes.cordon", rule.Cordon != nil)
	}
	for _, rule := range s.World.Pods {
		note("pods.readyAfter", rule.ReadyAfter != 0)
		note("pods.stopsIn", rule.StopsIn != 0)
	}
	if len(unplayed) > 0 {
		return nil, fmt.Errorf("%s: only `karp simulate` plays these keys of the world: %s", path, strings.Join(unplayed, ", "))
	}
	return s, nil
}

// machineIn gives the same result in every process, so a failover changes no boot time.
func machineIn(world *scenario.World, launched cloudworld.Machine) livekubelet.Machine {
	node := launched.Node
	machine := livekubelet.Machine{Node: node, VolumeLimits: launched.VolumeLimits, StartupTime: world.StartupTaintsLast}
	if world.StartupAgent != "" {
		machine.IsStartupAgent = world.IsStartupAgent
	}
	luck := float64(crc32.ChecksumIEEE([]byte(node.Name)))/math.MaxUint32*2 - 1
	boot := world.Boot + time.Duration(luck*float64(min(world.BootJitter, world.Boot)))
	joins := true
	for _, rule := range world.Nodes {
		if !rule.Matches(node.Labels) {
			continue
		}
		boot, joins = cmp.Or(rule.Boot, boot), joins && !rule.NeverJoins
		if rule.KeepStartupTaints {
			machine.StartupTime = math.MaxInt64
		}
		rule.Resize(&node.Status)
	}
	if joins {
		machine.Joins = time.UnixMilli(launched.Instance.GetLaunchedMs()).Add(boot)
	}
	return machine
}

func fateIn(world *scenario.World) func(*corev1.Pod, *corev1.Node) livekubelet.Fate {
	return func(pod *corev1.Pod, node *corev1.Node) livekubelet.Fate {
		rule := world.RuleFor(pod, node.Labels)
		return livekubelet.Fate{StartsIn: world.PodStart, RunsFor: rule.RunFor, ExitCode: rule.ExitCode}
	}
}
