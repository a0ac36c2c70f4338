package workload

import (
	"cmp"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/karp-sh/karp/internal/sim/apiserver"
	"github.com/karp-sh/karp/internal/sim/clock"
)

// After a failure a Job waits before it makes another pod, twice as long each time.
const (
	firstJobBackOff = 10 * time.Second
	lastJobBackOff  = 10 * time.Minute
)

type jobRecord struct {
	succeeded, failed, restarts int
	// streak counts the failures since the last success.
	streak      int
	lastFailure time.Time
}

type jobs struct {
	*controllers
	records map[apiserver.Key]*jobRecord
	queue   *clock.Queue[apiserver.Key]
}

func (c *controllers) startJobs() {
	j := &jobs{controllers: c, records: map[apiserver.Key]*jobRecord{}}
	j.queue = control(c, kindJob, c.Jobs, j.sync)
	c.Jobs.Watch(func(before, after *batchv1.Job) {
		if after == nil {
			delete(j.records, apiserver.KeyOf(before))
		} else if before == nil {
			record := &jobRecord{succeeded: int(after.Status.Succeeded), failed: int(after.Status.Failed)}
			if record.succeeded == 0 {
				record.streak = record.failed // A Job that comes with failures keeps its back-off.
			}
			j.records[apiserver.KeyOf(after)] = record
		}
	})
	c.Pods.Watch(j.podChanged)
}

// podChanged counts a pod as it stops being active. One that is deleted counts as failed.
func (j *jobs) podChanged(before, after *apiserver.Pod) {
	if !before.Active() {
		return
	}
	owner := apiserver.ControllerOf(before)
	record := j.records[owner.Key]
	if owner.Kind != kindJob || record == nil {
		return
	}
	switch {
	case after.Active():
		if more := restartsOf(after) - restartsOf(before); more > 0 {
			record.restarts += more
			j.queue.Add(owner.Key)
		}
	case after != nil && after.Status.Phase == corev1.PodSucceeded:
		record.succeeded, record.streak = record.succeeded+1, 0
	case !suspended(j.Jobs.Get(owner.Key).Spec.Suspend):
		record.failed, record.streak, record.lastFailure = record.failed+1, record.streak+1, j.Clock.Now()
	}
}

func restartsOf(pod *apiserver.Pod) int {
	count := 0
	for i := range pod.Status.ContainerStatuses {
		count += int(pod.Status.ContainerStatuses[i].RestartCount)
	}
	return count
}

func suspended(flag *bool) bool { return flag != nil && *flag }

// ending returns the condition that ended a Job, or nil.
func ending(job *batchv1.Job) *batchv1.JobCondition {
	for i, condition := range job.Status.Conditions {
		if (condition.Type == batchv1.JobComplete || condition.Type == batchv1.JobFailed) && condition.Status == corev1.ConditionTrue {
			return &job.Status.Conditions[i]
		}
	}
	return nil
}

// due reports whether a time has come, and otherwise has the Job looked at again then.
func (j *jobs) due(job *batchv1.Job, at time.Time) bool {
	if j.Clock.Now().Before(at) {
		j.queue.AddAt(at, apiserver.KeyOf(job))
		return false
	}
	return true
}

func (j *jobs) sync(job *batchv1.Job) {
	key, spec := apiserver.KeyOf(job), &job.Spec
	if end := ending(job); end != nil {
		if ttl := spec.TTLSecondsAfterFinished; ttl != nil && j.due(job, end.LastTransitionTime.Add(time.Duration(*ttl)*time.Second)) {
			j.Jobs.Delete(key)
		}
		return
	}
	record, active := j.records[key], j.counts[idOf(kindJob, job)].active
	wanted, limit := valueOr(spec.Parallelism, 1), valueOr(spec.BackoffLimit, 6)
	if spec.Completions != nil {
		wanted = min(wanted, int(*spec.Completions)-record.succeeded)
	} else if record.succeeded > 0 {
		wanted = active
	}
	switch {
	case record.failed > limit || record.restarts >= max(limit, 1):
		j.finish(job, batchv1.JobFailed, batchv1.JobReasonBackoffLimitExceeded)
	case active == 0 && record.succeeded >= valueOr(spec.Completions, 1):
		j.finish(job, batchv1.JobComplete, batchv1.JobReasonCompletionsReached)
	case suspended(spec.Suspend):
		j.deleteLeastUseful(idOf(kindJob, job), active)
	case spec.ActiveDeadlineSeconds != nil && j.due(job, job.CreationTimestamp.Add(time.Duration(*spec.ActiveDeadlineSeconds)*time.Second)):
		j.finish(job, batchv1.JobFailed, batchv1.JobReasonDeadlineExceeded)
	case wanted > active && j.due(job, record.retryTime()):
		labels := map[string]string{batchv1.JobNameLabel: job.Name, "job-name": job.Name, batchv1.ControllerUidLabel: string(job.UID), "controller-uid": string(job.UID)}
		for range wanted - active {
			j.cast(j.mouldOf(kindJob, job, &spec.Template, labels))
		}
	}
}

func (r *jobRecord) retryTime() time.Time {
	if r.streak == 0 {
		return time.Time{}
	}
	return r.lastFailure.Add(min(firstJobBackOff<<min(r.streak-1, 10), lastJobBackOff))
}

func (j *jobs) finish(job *batchv1.Job, how batchv1.JobConditionType, reason string) {
	id, record := idOf(kindJob, job), j.records[apiserver.KeyOf(job)]
	j.deleteLeastUseful(id, j.counts[id].active)
	j.Jobs.Edit(id.Key, func(job *batchv1.Job) {
		job.Status.Succeeded, job.Status.Failed = int32(record.succeeded), int32(record.failed)
		job.Status.Conditions = append(slices.Clip(job.Status.Conditions), batchv1.JobCondition{
			Type: how, Status: corev1.ConditionTrue, Reason: reason, LastTransitionTime: j.Timestamp(),
		})
	})
}

func oldestFirst(a, b *batchv1.Job) int {
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
}
