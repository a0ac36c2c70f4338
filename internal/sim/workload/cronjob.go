package workload

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/sim/apiserver"
	"github.com/karp-sh/karp/internal/sim/clock"
)

type cronJobs struct {
	*controllers
	queue *clock.Queue[apiserver.Key]
	// since is the time up to which each CronJob's schedule has been dealt with.
	since map[apiserver.Key]time.Time
}

func (c *controllers) startCronJobs() {
	j := &cronJobs{controllers: c, since: map[apiserver.Key]time.Time{}}
	j.queue = control(c, kindCronJob, c.CronJobs, j.sync)
	c.CronJobs.Watch(func(before, after *batchv1.CronJob) {
		if before == nil {
			j.since[apiserver.KeyOf(after)] = c.Clock.Now()
		}
	})
	c.Jobs.Watch(func(before, after *batchv1.Job) {
		if owner := apiserver.ControllerOf(cmp.Or(after, before)); owner.Kind == kindCronJob {
			j.queue.Add(owner.Key)
		}
	})
}

// ScheduleOf parses a CronJob's schedule, which is in UTC unless it names a time zone.
func ScheduleOf(job *batchv1.CronJob) (cron.Schedule, error) {
	line := job.Spec.Schedule
	if strings.Contains(line, "TZ=") {
		return nil, fmt.Errorf("spec.schedule %q names a time zone; use spec.timeZone", line)
	}
	schedule, err := cron.ParseStandard("TZ=" + cmp.Or(*cmp.Or(job.Spec.TimeZone, new("")), "UTC") + " " + line)
	if err != nil {
		return nil, fmt.Errorf("spec.schedule %q: %w", line, err)
	}
	return schedule, nil
}

func (j *cronJobs) sync(cronJob *batchv1.CronJob) {
	running := j.trimHistory(cronJob)
	schedule, err := ScheduleOf(cronJob)
	if err != nil || suspended(cronJob.Spec.Suspend) {
		return
	}
	key, now := apiserver.KeyOf(cronJob), j.Clock.Now()
	var missed time.Time
	next := schedule.Next(j.since[key])
	for ; !next.IsZero() && !next.After(now); next = schedule.Next(next) {
		missed = next
	}
	if !next.IsZero() {
		j.queue.AddAt(next, key)
	}
	deadline, policy := cronJob.Spec.StartingDeadlineSeconds, cronJob.Spec.ConcurrencyPolicy
	if missed.IsZero() || deadline != nil && int64(now.Sub(missed)/time.Second) > *deadline || policy == batchv1.ForbidConcurrent && len(running) > 0 {
		return
	}
	if policy == batchv1.ReplaceConcurrent {
		for _, job := range running {
			j.Jobs.Delete(apiserver.KeyOf(job))
		}
	}
	j.since[key] = missed
	template := cronJob.Spec.JobTemplate
	// A Job of that name has been made for this minute already.
	_ = j.Jobs.Create(&batchv1.Job{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: key.Namespace, Name: fmt.Sprint(key.Name, "-", missed.Unix()/60),
		Labels: template.Labels, Annotations: template.Annotations, OwnerReferences: ownedBy(kindCronJob, cronJob),
	}})
}

// trimHistory deletes the finished Jobs beyond the limits, and returns the unfinished ones.
func (j *cronJobs) trimHistory(cronJob *batchv1.CronJob) (running []*batchv1.Job) {
	var succeeded, failed []*batchv1.Job
	for _, key := range j.Dependents(idOf(kindCronJob, cronJob), kindJob) {
		job := j.Jobs.Get(key)
		switch end := ending(job); {
		case end == nil:
			running = append(running, job)
		case end.Type == batchv1.JobComplete:
			succeeded = append(succeeded, job)
		default:
			failed = append(failed, job)
		}
	}
	trim := func(finished []*batchv1.Job, keep int) {
		slices.SortFunc(finished, oldestFirst)
		for _, job := range finished[:max(len(finished)-max(keep, 0), 0)] {
			j.Jobs.Delete(apiserver.KeyOf(job))
		}
	}
	trim(succeeded, valueOr(cronJob.Spec.SuccessfulJobsHistoryLimit, 3))
	trim(failed, valueOr(cronJob.Spec.FailedJobsHistoryLimit, 1))
	return running
}
