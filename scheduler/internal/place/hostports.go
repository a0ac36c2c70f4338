package place

import (
	"slices"
	"strconv"

	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/core/state"
	pb "github.com/karp-sh/karp/proto"
	"github.com/karp-sh/karp/scheduler/internal/pack"
	"github.com/karp-sh/karp/scheduler/internal/supply"
)

// hostPorts gives each address, port and protocol of a node to one pod. DaemonSets' pods come first.
type hostPorts struct{ indifferent }

func (hostPorts) appendKey(key []byte, _ *View, n *need, _ *level) []byte {
	for _, port := range n.class.Template.HostPorts {
		key = model.AppendTexts(key, portText(port))
	}
	return key
}

func (hostPorts) sift(_ *View, r *route, n *need, _ *level) {
	for _, port := range n.class.Template.HostPorts {
		for _, taken := range r.variant.Ports {
			if portsClash(port, taken.Port) {
				free := r.variant.All()
				free.Subtract(taken.Offerings)
				r.narrow(&pb.Reason{Code: pb.Reason_CODE_HOST_PORT, Subject: portText(port), Detail: taken.Daemon}, free)
			}
		}
	}
}

func (hostPorts) allows(p *Plan, s *slot, w *work, _ *level) int {
	switch ports := w.class.Template.HostPorts; {
	case len(ports) == 0:
		return unlimited
	case p.portsTaken(s, ports):
		return 0
	default:
		return 1
	}
}

// pack allows one pod for each address, and none on a single address beside one on all of them.
func (hostPorts) pack(t *translation, it *item, out *pack.Item) {
	ports := it.board.work.class.Template.HostPorts
	for _, port := range ports {
		own := t.group(groupKey{ip: port.Ip, protocol: port.Protocol, port: port.Port})
		if !slices.Contains(out.Joins, own) {
			out.Joins, out.Caps = append(out.Joins, own), append(out.Caps, pack.Cap{Group: own, Max: 1})
		}
	}
	for _, port := range ports {
		if all := t.group(groupKey{protocol: port.Protocol, port: port.Port}); !slices.Contains(out.Joins, all) {
			out.Caps = append(out.Caps, pack.Cap{Group: all, Max: 0})
		}
	}
}

func (v *View) portsTaken(s *slot, ports []*pb.HostPort) bool {
	taken := slices.ContainsFunc(s.placements, func(t placement) bool { return anyPortsClash(ports, t.work.class.Template.HostPorts) })
	if s.host == nil {
		return taken
	}
	v.occupants(s.host, func(class *state.PodClass) { taken = taken || anyPortsClash(ports, class.Template.HostPorts) })
	return taken || slices.ContainsFunc(v.daemons, func(d supply.Daemon) bool {
		return anyPortsClash(ports, d.Set.Template.HostPorts) && Suits(s.host, d.Set.Template)
	})
}

func portsClash(a, b *pb.HostPort) bool {
	return a.Port == b.Port && a.Protocol == b.Protocol && (a.Ip == "" || b.Ip == "" || a.Ip == b.Ip)
}

func anyPortsClash(a, b []*pb.HostPort) bool {
	return slices.ContainsFunc(a, func(x *pb.HostPort) bool {
		return slices.ContainsFunc(b, func(y *pb.HostPort) bool { return portsClash(x, y) })
	})
}

func portText(port *pb.HostPort) string {
	text := strconv.Itoa(int(port.Port)) + "/" + port.Protocol
	if port.Ip != "" {
		return port.Ip + ":" + text
	}
	return text
}
