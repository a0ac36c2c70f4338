package preflight

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/engine/intake"
	"github.com/karp-sh/karp/internal/engine/poolcheck"
	"github.com/karp-sh/karp/internal/engine/projection"
	"github.com/karp-sh/karp/internal/text/describe"
	pb "github.com/karp-sh/karp/proto"
)

// resolveClasses gives each class the status that karp would write, and returns them as the engine would then see them.
func (in *inspection) resolveClasses(ctx context.Context) (inputs []intake.Input) {
	for _, class := range in.classes {
		object, profile := api.KindEC2NodeClass+" "+class.Name, class.Status.InstanceProfile
		// Otherwise Karpenter's conditions would stand in for a call that fails.
		class.Status.Conditions = nil
		status, sizes, err := in.provider.ResolveClass(ctx, class, true)
		class.Status = status
		severity, lead := Error, "it would not be Ready: "
		if !slices.ContainsFunc(in.pools, func(pool *api.NodePool) bool { return in.classOf(pool) == class }) {
			severity, lead = Warning, "no pool uses it, and it would not be Ready: "
		}
		problems := unready(class)
		for _, problem := range problems {
			in.add(severity, Classes, object, lead+problem)
		}
		if err != nil {
			in.add(severity, AWSRights, object, "karp cannot resolve it: "+err.Error())
		}
		if doubt := meta.FindStatusCondition(status.Conditions, model.ConditionConfigurationSound); doubt != nil && doubt.Status == metav1.ConditionFalse {
			in.add(Warning, Classes, object, doubt.Message)
		}
		if len(problems) == 0 && class.Spec.Role != "" && status.InstanceProfile != profile {
			in.add(Warning, Classes, object, "karp would make an instance profile for it, and IAM has no dry run to try those rights with")
		}
		if inputs = append(inputs, projection.NodeClass(class)); sizes != nil {
			inputs = append(inputs, projection.ClassSizes(sizes))
		}
	}
	in.ran(Classes, describe.Count(len(in.classes), "EC2NodeClass"))
	return inputs
}

// unready returns why a resolved class is not Ready.
func unready(class *api.EC2NodeClass) (problems []string) {
	ready := meta.FindStatusCondition(class.Status.Conditions, model.ConditionReady)
	switch {
	case ready == nil:
		return []string{"it could not be resolved"}
	case ready.Status == metav1.ConditionTrue:
		return nil
	}
	for _, c := range class.Status.Conditions {
		if c.Status == ready.Status && c.Type != model.ConditionConfigurationSound && !slices.Contains(problems, c.Reason+": "+c.Message) {
			problems = append(problems, c.Reason+": "+c.Message)
		}
	}
	return problems
}

// checkPools reads the conditions that karp would write, and returns the pools that it could use.
func (in *inspection) checkPools() (usable []*api.NodePool) {
	s := in.state()
	for _, q := range s.Quarantined {
		in.add(Error, Pools, describe.Word(q.Object.Kind)+" "+q.Object.Name, "karp would ignore it: "+q.Failure)
	}
	if len(in.pools) == 0 {
		in.add(Error, Pools, "", "the cluster has no NodePool for EC2, so karp would launch nothing")
	}
	for _, pool := range in.pools {
		object, projected, stopped := api.KindNodePool+" "+pool.Name, s.Pools.Get(pool.Name), false
		if projected == nil {
			continue // It is quarantined.
		}
		fatal := slices.DeleteFunc(poolcheck.Check(projected, s.Catalog, s.NodeClassSizes.Get(projected.NodeClass)), func(p poolcheck.Problem) bool { return !p.Fatal })
		for _, problem := range fatal {
			in.add(Error, Pools, object, problem.Field+": "+problem.Message)
		}
		for _, condition := range s.PoolMemory(pool.Name).GetWritten().GetConditions() {
			for _, reason := range condition.Reasons {
				told := slices.ContainsFunc(fatal, func(p poolcheck.Problem) bool { return p.Message == reason.Detail })
				if condition.Type == model.ConditionReady {
					stopped = true
					in.add(Error, Pools, object, "karp would not use it: "+describe.Reason(reason))
				} else if condition.Type == model.ConditionConfigurationSound && !told {
					in.add(Warning, Pools, object, describe.Reason(reason))
				}
			}
		}
		if !stopped && len(fatal) == 0 && in.classOf(pool) != nil {
			usable = append(usable, pool)
		}
	}
	in.ran(Pools, describe.Count(len(in.pools), "NodePool"))
	return usable
}

func (in *inspection) checkLaunches(ctx context.Context, pools []*api.NodePool) {
	if in.DisableDryRun {
		in.skip(DryRun, "DISABLE_DRY_RUN is set")
	}
	largest, tried := 0, 0
	for _, pool := range pools {
		object, class := api.KindNodePool+" "+pool.Name, in.classOf(pool)
		_, text, err := in.examiner.UserData(ctx, class, in.state().Pools.Get(pool.Name))
		largest = max(largest, len(text))
		in.ran(UserData, fmt.Sprintf("%s; the largest is %d bytes", describe.Count(len(pools), "pool"), largest))
		if err != nil {
			in.add(Error, UserData, object, "no launch can be written: "+err.Error())
			continue
		}
		if in.DisableDryRun {
			continue
		}
		tried++
		in.ran(DryRun, describe.Count(tried, "pool")+", each with its own types and tenancy")
		if err := in.examiner.DryRun(ctx, class, pool); err != nil {
			in.add(severityOf(err), DryRun, object, "its launch fails a dry run: "+err.Error())
		}
	}
}

// checkPods names the workloads that karp would launch no node for. Karpenter may not either.
func (in *inspection) checkPods() {
	s := in.state()
	for id, class := range s.PodClasses.All() {
		if fields := class.Template.Unsupported; len(fields) > 0 && !class.DaemonOrMirror {
			in.add(Warning, Pods, class.Owner(), "karp cannot plan for their pods: "+describe.Reason(&pb.Reason{Code: pb.Reason_CODE_UNSUPPORTED_POD, Subject: fields[0]}))
		} else if s.Refused(id) > 0 && class.Unschedulable > 0 {
			in.add(Warning, Pods, class.Owner(), "karp would launch no node for their pending pods: "+describe.Refusal(s.Refusals.Get(id).Reasons))
		}
	}
	in.ran(Pods, describe.Count(s.Pods.Len()+in.podsLeftOut, "pod"))
}
