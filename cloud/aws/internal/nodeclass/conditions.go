package nodeclass

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/cloud/aws/internal/account"
	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/text/phrase"
)

const (
	conditionImages  = "AMIsReady"
	conditionSubnets = "SubnetsReady"
	conditionGroups  = "SecurityGroupsReady"
	conditionProfile = "InstanceProfileReady"

	reasonCallFailed = "AWSCallFailed"

	maxWarningsBytes = 4096
)

// mistakeError is something wrong with a class, as against a failure of AWS.
type mistakeError struct{ reason, message string }

func (e *mistakeError) Error() string { return e.message }

func mistake(reason, message string) error { return &mistakeError{reason, message} }

// orMistake blames the class for a call that AWS refused, and AWS for one that failed.
func orMistake(reason string, err error) error {
	if account.IsMistake(err) {
		return mistake(reason, account.Brief(err).Error())
	}
	return account.Brief(err)
}

// verdict gathers the conditions of one resolution.
type verdict struct {
	class      *api.EC2NodeClass
	now        time.Time
	conditions []metav1.Condition
	failures   []error
	// warnings do not keep the class from being Ready. warnedOf is the reason of the first.
	warnings []string
	warnedOf string
}

func (v *verdict) warn(reason string, messages ...string) {
	if len(messages) > 0 {
		v.warnedOf, v.warnings = cmp.Or(v.warnedOf, reason), append(v.warnings, messages...)
	}
}

func (v *verdict) previous(conditionType string) metav1.Condition {
	if at := slices.IndexFunc(v.class.Status.Conditions, func(c metav1.Condition) bool { return c.Type == conditionType }); at >= 0 {
		return v.class.Status.Conditions[at]
	}
	return metav1.Condition{}
}

func (v *verdict) set(conditionType string, status metav1.ConditionStatus, reason, message string) {
	condition := metav1.Condition{
		Type: conditionType, Status: status, Reason: reason, Message: message,
		ObservedGeneration: v.class.Generation, LastTransitionTime: metav1.Unix(v.now.Unix(), 0),
	}
	if previous := v.previous(conditionType); previous.Status == status {
		condition.LastTransitionTime = previous.LastTransitionTime
	}
	v.conditions = append(v.conditions, condition)
}

// record turns the result of one step into its condition. When AWS fails, what was found for the same
// spec before still stands, so that an outage of one service neither stops launches nor drifts nodes.
func (v *verdict) record(conditionType string, err error) {
	if err == nil {
		v.set(conditionType, metav1.ConditionTrue, conditionType, "")
		return
	}
	if wrong, isMistake := errors.AsType[*mistakeError](err); isMistake {
		v.set(conditionType, metav1.ConditionFalse, wrong.reason, wrong.message)
		return
	}
	v.failures = append(v.failures, err)
	if v.standsFromBefore(conditionType) {
		v.conditions = append(v.conditions, v.previous(conditionType))
	} else {
		v.set(conditionType, metav1.ConditionUnknown, reasonCallFailed, err.Error())
	}
}

func (v *verdict) standsFromBefore(conditionType string) bool {
	previous := v.previous(conditionType)
	return previous.ObservedGeneration == v.class.Generation && (previous.Status == metav1.ConditionTrue || previous.Status == metav1.ConditionFalse)
}

// holds reports whether a condition has been recorded as true.
func (v *verdict) holds(conditionType string) bool {
	return meta.IsStatusConditionTrue(v.conditions, conditionType)
}

// worst returns the first false condition, or else the first unknown one. That of reservations does not count: without
// them, a class still launches on demand and on spot.
func (v *verdict) worst() (metav1.Condition, bool) {
	for _, status := range []metav1.ConditionStatus{metav1.ConditionFalse, metav1.ConditionUnknown} {
		if at := slices.IndexFunc(v.conditions, func(c metav1.Condition) bool { return c.Status == status && c.Type != api.ConditionReservationsReady }); at >= 0 {
			return v.conditions[at], true
		}
	}
	return metav1.Condition{}, false
}

// conclude adds the condition that sums up the others, and one for any warnings.
func (v *verdict) conclude() []metav1.Condition {
	if worst, found := v.worst(); found {
		v.set(model.ConditionReady, worst.Status, worst.Reason, worst.Message)
	} else {
		v.record(model.ConditionReady, nil)
	}
	if len(v.warnings) > 0 {
		v.set(model.ConditionConfigurationSound, metav1.ConditionFalse, v.warnedOf, phrase.Clip(strings.Join(v.warnings, "; "), maxWarningsBytes))
	}
	return v.conditions
}
