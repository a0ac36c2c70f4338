package workloads

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// Kinds of workload beside those of package model. A custom controller keeps its own kind.
const (
	KindCronJob = "CronJob"
	KindPod     = "Pod"
)

// Workload is what a team would name as the owner of a pod. It can be a map's key.
type Workload struct{ Kind, Namespace, Name string }

// String gives `Kind namespace/name`. That is users' text, and not yet safe for a terminal.
func (w Workload) String() string { return w.Kind + " " + w.Namespace + "/" + w.Name }

// Compare orders workloads by namespace, name and kind.
func Compare(a, b Workload) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
}

// Of names a pod's workload. A bare or static pod is its own.
//
// The log has only a pod's direct owner, so a Deployment and a CronJob are known by how they name what they make.
// Where redaction has hidden that, the ReplicaSet or the Job stands for them.
func Of(t *pb.PodTemplate, podName string) Workload {
	w := Workload{t.GetOwner().GetKind(), t.GetNamespace(), t.GetOwner().GetName()}
	switch w.Kind {
	case "", model.KindNode:
		w.Kind, w.Name = KindPod, podName
	case model.KindReplicaSet:
		if name := model.DeploymentOf(t); name != "" {
			w.Kind, w.Name = model.KindDeployment, name
		}
	case model.KindJob:
		if name := cronJobOf(w.Name); name != "" {
			w.Kind, w.Name = KindCronJob, name
		}
	}
	return w
}

// cronJobOf goes by the suffix of a CronJob's Jobs: the scheduled time in minutes since 1970. The
// range is that of the years 2017 to 2065, which a date such as 20260301 is not in.
func cronJobOf(job string) string {
	dash := strings.LastIndexByte(job, '-')
	if minutes, err := strconv.Atoi(job[dash+1:]); err != nil || dash < 1 || minutes < 25_000_000 || minutes > 50_000_000 {
		return ""
	}
	return job[:dash]
}
