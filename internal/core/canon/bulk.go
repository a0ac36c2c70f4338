package canon

import (
	"encoding/binary"

	"google.golang.org/protobuf/proto"

	pb "github.com/karp-sh/karp/proto"
)

// appendBulk writes out the messages that a state holds by the thousand, on which reflection would
// be most of the cost of a hash. It reports false for any other. A test fails if one gains a field.
func appendBulk(buf []byte, m proto.Message) ([]byte, bool) {
	switch m := m.(type) {
	case *pb.Label:
		return appendLabel(buf, m), true
	case *pb.Resources:
		return appendResources(buf, m), true
	case *pb.Size:
		return appendSize(buf, m), true
	case *pb.InstanceType:
		return appendInstanceType(buf, m), true
	default:
		return buf, false
	}
}

func appendLabel(buf []byte, m *pb.Label) []byte {
	return append(text(text(buf, 1, m.GetKey()), 2, m.GetValue()), 0)
}

func appendAmount(buf []byte, m *pb.Amount) []byte {
	return append(number(text(buf, 1, m.GetName()), 2, m.GetValue()), 0)
}

func appendResources(buf []byte, m *pb.Resources) []byte {
	buf = number(buf, 1, m.GetCpuMillis())
	buf = number(buf, 2, m.GetMemoryBytes())
	buf = number(buf, 3, m.GetPods())
	buf = number(buf, 4, m.GetStorageBytes())
	return append(list(buf, 5, m.GetExtended(), appendAmount), 0)
}

func appendSize(buf []byte, m *pb.Size) []byte {
	buf = text(buf, 1, m.GetInstanceType())
	if m.GetCapacity() != nil {
		buf = appendResources(append(buf, 2), m.Capacity)
	}
	if m.GetAllocatable() != nil {
		buf = appendResources(append(buf, 3), m.Allocatable)
	}
	buf = list(buf, 4, m.GetVolumeLimits(), appendAmount)
	return append(number(buf, 5, m.GetLicenceMicros()), 0)
}

func appendOffering(buf []byte, m *pb.Offering) []byte {
	buf = text(buf, 1, m.GetInstanceType())
	buf = text(buf, 2, m.GetZone())
	buf = number(buf, 3, int64(m.GetCapacityType()))
	buf = number(buf, 4, m.GetPriceMicros())
	buf = text(buf, 5, m.GetReservation())
	return append(number(buf, 6, int64(m.GetPartition())), 0)
}

func appendInstanceType(buf []byte, m *pb.InstanceType) []byte {
	buf = text(buf, 1, m.GetName())
	buf = list(buf, 2, m.GetLabels(), appendLabel)
	return append(list(buf, 3, m.GetOfferings(), appendOffering), 0)
}

// text, number and list each add a field, if it is set. Its number is below 128, and so one byte.

func text(buf []byte, field byte, value string) []byte {
	if value == "" {
		return buf
	}
	return append(binary.AppendUvarint(append(buf, field), uint64(len(value))), value...)
}

func number(buf []byte, field byte, value int64) []byte {
	if value == 0 {
		return buf
	}
	return binary.AppendVarint(append(buf, field), value)
}

func list[M proto.Message](buf []byte, field byte, items []M, appendItem func([]byte, M) []byte) []byte {
	if len(items) == 0 {
		return buf
	}
	buf = binary.AppendUvarint(append(buf, field), uint64(len(items)))
	for _, item := range items {
		buf = appendItem(buf, item)
	}
	return buf
}
