//go:build e2e && parity

package parity

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/karp-sh/karp/e2e/internal/parity"
	"github.com/karp-sh/karp/internal/test/awstest"
)

// afterwards is two rounds of either autoscaler's disruption, which would remove what should stay.
const afterwards = 20 * time.Second

func TestHandoverInMidScaleUp(t *testing.T) {
	const pool = "web"
	h := newHandover(t, flags{})
	h.addPool(pool, 2)
	h.Eventually("Karpenter has made two nodes", h.atRest(2))

	nodes := 2
	for i, handOver := range []func(){h.toKarp, h.toKarpenter} {
		// Of five more nodes, one has joined, two are booting, and two have only a claim.
		h.admit(pool, nodes+1)
		h.Scale(pool, (nodes+3)*podsPerNode)
		h.Eventually("three are launched, and one has joined", h.counts(pool, count{claims: nodes + 3, launched: nodes + 3, joined: nodes + 1}))
		kept := h.claimNames()
		h.Account.Inject(createFleet, awstest.Always, awstest.Throttle)
		h.Scale(pool, (nodes+5)*podsPerNode)
		h.Eventually("two more are claimed", h.counts(pool, count{claims: nodes + 5, launched: nodes + 3, joined: nodes + 1}))
		// A Karpenter that has just started may try an unlaunched claim before it knows the cluster's CIDR, and then replaces it.
		if toKarp := i == 0; toKarp {
			kept = h.claimNames()
		}

		handOver()
		h.Account.Heal(createFleet)
		h.Eventually("the successor launches those", h.counts(pool, count{claims: nodes + 5, launched: nodes + 5, joined: nodes + 1}))
		nodes += 5
		h.admit(pool, nodes)
		h.Eventually("the scale-up is finished", h.atRest(nodes))
		h.Consistently("it stays so", afterwards, h.atRest(nodes))
		claims := h.claimNames()
		if launched := len(h.Account.EverLaunched()); launched != nodes || slices.ContainsFunc(kept, func(name string) bool { return !slices.Contains(claims, name) }) {
			t.Fatalf("%d instances were launched for %d nodes, and the claims %v became %v", launched, nodes, kept, claims)
		}
	}
	h.finish(nil)
}

// Karpenter keeps no note of a call under way, and does not read karp's. So the successor of one that is killed
// between EC2's launch and its answer launches again, and must end the first instance.
func TestHandoverAfterALaunchWithNoAnswer(t *testing.T) {
	const pool = "web"
	h := newHandover(t, flags{})
	h.addPool(pool, 0)
	killKarp := func() { h.backToKarpenter(h.karp.Kill) }
	for i, handOver := range []func(){h.toKarp, killKarp} {
		before, handedOver := len(h.Account.EverLaunched()), make(chan struct{})
		h.Account.Inject(createFleet, 1, func(_ *awstest.Call, serve func() awstest.Reply) awstest.Reply {
			serve()
			select {
			case <-handedOver:
			case <-t.Context().Done():
			}
			return awstest.Reply{}
		})
		h.Scale(pool, (i+1)*podsPerNode)
		h.Eventually("EC2 has launched an instance", h.launchedMoreThan(before))
		handOver()
		close(handedOver)
		h.Eventually("the pods run", h.Running("", (i+1)*podsPerNode))
		h.Eventually("no instance and no node is left over", h.atRest(i+1))
		if launched := len(h.Account.EverLaunched()) - before; launched > 2 {
			t.Errorf("%d instances were launched for one claim", launched)
		}
	}
	h.finish(nil)
}

// A karp that is told to stop has time to write down the answer.
func TestHandoverDuringASlowLaunch(t *testing.T) {
	const pool, nodes = "web", 3
	h := newHandover(t, flags{})
	h.addPool(pool, 0)
	h.toKarp()
	stopping := make(chan struct{})
	h.Account.Inject(createFleet, 1, func(_ *awstest.Call, serve func() awstest.Reply) awstest.Reply {
		reply := serve()
		select {
		case <-stopping:
			time.Sleep(2 * time.Second)
		case <-t.Context().Done():
		}
		return reply
	})
	h.backToKarpenter(func() {
		h.Scale(pool, nodes*podsPerNode)
		h.Eventually("EC2 has launched", h.launchedMoreThan(0))
		close(stopping)
		h.karp.Stop()
	})
	h.Eventually("the pods run", h.Running("", nodes*podsPerNode))
	if launched := len(h.Account.EverLaunched()); launched != nodes {
		t.Fatalf("%d instances were launched for %d nodes", launched, nodes)
	}
	h.Eventually("the scale-up is finished", h.atRest(nodes))
	h.finish(nil)
}

// Both changes show in nothing but the hashes, which neither autoscaler can compute for the other.
func TestHandoverInMidRoll(t *testing.T) {
	const long, short, calm = 4, 2, 2
	const nodes = 2*long + 2*short + calm
	changePool := func(name string) parity.Row {
		return parity.Row{Name: name, Pool: json.RawMessage(`{"template":{"metadata":{"annotations":{"example.com/release":"2"}}}}`)}
	}
	changeClass := func(name string) parity.Row {
		return parity.Row{Name: name, Class: json.RawMessage(`{"userData":"#!/bin/sh\ntouch /etc/release-2\n"}`)}
	}
	early, late := []parity.Row{changePool("early-pool"), changeClass("early-class")}, []parity.Row{changePool("late-pool"), changeClass("late-class")}
	h := newHandover(t, flags{karp: []string{"--roll-soak=2s"}})
	h.addPool("calm", calm)
	for i := range early {
		h.addPool(early[i].Name, long)
		h.addPool(late[i].Name, short)
	}
	h.Eventually("Karpenter has made the nodes", h.atRest(nodes))
	outdated := slices.DeleteFunc(h.claimNames(), func(name string) bool { return poolOf(name) == "calm" })

	// rollTo stops the rolls with some nodes replaced, and the next one's replacement booting.
	rollTo := func(rolls []parity.Row, size, replaced int) {
		for _, roll := range rolls {
			h.admit(roll.Name, size+replaced)
			h.apply(roll)
		}
		for _, roll := range rolls {
			what := fmt.Sprintf("%d of %s's nodes are replaced, and the next is under way", replaced, roll.Name)
			h.Eventually(what, h.counts(roll.Name, count{claims: size + 1, launched: size + 1, joined: size, ended: replaced}))
		}
	}
	rollTo(early, long, 1)
	h.toKarp()
	rollTo(early, long, 2)
	rollTo(late, short, 0)
	h.toKarpenter()

	for _, roll := range slices.Concat(early, late) {
		h.admit(roll.Name, nodes)
	}
	for left := len(outdated); left > 0; {
		h.Eventually("another outdated node is gone", func() error {
			remaining := slices.DeleteFunc(h.claimNames(), func(name string) bool { return !slices.Contains(outdated, name) })
			if len(remaining) == left {
				return fmt.Errorf("%v remain", remaining)
			}
			left = len(remaining)
			return nil
		})
	}
	h.Eventually("the rolls are finished", h.atRest(nodes))
	h.Consistently("it stays so", afterwards, h.atRest(nodes))
	if launched := len(h.Account.EverLaunched()); launched != nodes+len(outdated) {
		t.Errorf("%d instances were launched to replace %d", launched-nodes, len(outdated))
	}
	h.finish(outdated)
}
