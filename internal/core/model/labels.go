package model

import (
	"encoding/binary"
	"slices"
	"strconv"
	"strings"

	pb "github.com/karp-sh/karp/proto"
)

// Labels is sorted by key and never written in place.
type Labels []*pb.Label

// Get returns a label's value.
func (l Labels) Get(key string) (string, bool) {
	// Most keys differ in length, so a scan beats a binary search over long common prefixes.
	for _, label := range l {
		if label.Key == key {
			return label.Value, true
		}
	}
	return "", false
}

// Value returns a label's value, or "".
func (l Labels) Value(key string) string {
	value, _ := l.Get(key)
	return value
}

// With returns l with one label set.
func (l Labels) With(key, value string) Labels {
	return l.Merge(Labels{{Key: key, Value: value}})
}

// Merge returns the labels of both. Where they share a key, other wins.
func (l Labels) Merge(other Labels) Labels {
	merged := make(Labels, 0, len(l)+len(other))
	for len(l) > 0 && len(other) > 0 {
		switch strings.Compare(l[0].Key, other[0].Key) {
		case -1:
			merged, l = append(merged, l[0]), l[1:]
		case 0:
			l = l[1:]
		default:
			merged, other = append(merged, other[0]), other[1:]
		}
	}
	return append(append(merged, l...), other...)
}

// Match reports whether the labels meet every requirement.
func (l Labels) Match(requirements []*pb.Requirement) bool {
	for _, r := range requirements {
		if value, present := l.Get(r.Key); !Admits(r, value, present) {
			return false
		}
	}
	return true
}

// Selects reports whether a selector matches the labels. A nil selector matches nothing.
func Selects(s *pb.Selector, labels Labels) bool {
	return s != nil && labels.Match(s.Requirements)
}

// Admits reports whether a label, or its absence, meets a requirement.
func Admits(r *pb.Requirement, value string, present bool) bool {
	switch r.Operator {
	case pb.Operator_OPERATOR_IN:
		return present && slices.Contains(r.Values, value)
	case pb.Operator_OPERATOR_NOT_IN:
		return !present || !slices.Contains(r.Values, value)
	case pb.Operator_OPERATOR_EXISTS:
		return present
	case pb.Operator_OPERATOR_DOES_NOT_EXIST:
		return !present
	default:
		return present && len(r.Values) == 1 && inBound(r.Operator, value, r.Values[0])
	}
}

func inBound(operator pb.Operator, valueText, boundText string) bool {
	value, valueErr := strconv.ParseInt(valueText, 10, 64)
	bound, boundErr := strconv.ParseInt(boundText, 10, 64)
	if valueErr != nil || boundErr != nil {
		return false
	}
	switch operator {
	case pb.Operator_OPERATOR_GT:
		return value > bound
	case pb.Operator_OPERATOR_LT:
		return value < bound
	case pb.Operator_OPERATOR_GTE:
		return value >= bound
	case pb.Operator_OPERATOR_LTE:
		return value <= bound
	default:
		return false
	}
}

// In is the requirement that a label has one of the values.
func In(key string, values ...string) *pb.Requirement {
	return &pb.Requirement{Key: key, Operator: pb.Operator_OPERATOR_IN, Values: values}
}

// OperatorName gives an operator as manifests spell it.
func OperatorName(operator pb.Operator) string {
	names := [...]string{"", "In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt", "Gte", "Lte"}
	if operator < 0 || int(operator) >= len(names) {
		return ""
	}
	return names[operator]
}

// RequirementText gives a requirement without its key, such as "In [a, b]".
func RequirementText(r *pb.Requirement) string {
	if len(r.Values) == 0 {
		return OperatorName(r.Operator)
	}
	return OperatorName(r.Operator) + " [" + strings.Join(r.Values, ", ") + "]"
}

// FindCondition returns the condition of one type, or nil.
func FindCondition(conditions []*pb.Condition, conditionType string) *pb.Condition {
	for _, c := range conditions {
		if c.Type == conditionType {
			return c
		}
	}
	return nil
}

// IsTrue reports whether a condition is present and true.
func IsTrue(conditions []*pb.Condition, conditionType string) bool {
	return FindCondition(conditions, conditionType).GetStatus() == pb.Truth_TRUTH_TRUE
}

// AppendRequirements adds to a cache key a form of the requirements that no others share.
func AppendRequirements(key []byte, requirements ...*pb.Requirement) []byte {
	for _, r := range requirements {
		key = AppendTexts(append(key, byte(r.Operator)+1), r.Key)
		key = AppendTexts(key, r.Values...)
	}
	return append(key, 0)
}

// AppendTexts adds a list of strings to a cache key.
func AppendTexts(key []byte, texts ...string) []byte {
	for _, text := range texts {
		key = append(binary.AppendUvarint(key, uint64(len(text))+1), text...)
	}
	return append(key, 0)
}

// SelectorOf returns the requirements that a node has these labels.
func SelectorOf(labels []*pb.Label) []*pb.Requirement {
	var requirements []*pb.Requirement
	for _, label := range labels {
		requirements = append(requirements, In(label.Key, label.Value))
	}
	return requirements
}
