package state

import pb "github.com/karp-sh/karp/proto"

// SameMeasure reports whether two measures do the same thing, whatever their times.
func SameMeasure(a, b *pb.Measure) bool {
	return a.Kind == b.Kind && a.Pool == b.Pool && a.Workload == b.Workload && a.InstanceType == b.InstanceType
}

// Answers reports whether a measure is the guard's answer to a strike.
func Answers(measure *pb.Measure, strike *pb.Strike) bool {
	return measure.Pool == strike.Pool && measure.Workload == strike.Workload &&
		(measure.Cause == pb.Measure_CAUSE_WORK_RETURNS) == (strike.Cause == pb.Measure_CAUSE_WORK_RETURNS) &&
		(measure.InstanceType == "" || measure.InstanceType == strike.InstanceType)
}
