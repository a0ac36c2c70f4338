// Package why works out what a question is about, and how much of a running karp's log its answer needs.
package why

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
)

// Kind is what can be asked about, as replay.Explain spells it.
type Kind string

// The kinds.
const (
	Pod         Kind = "pod"
	Node        Kind = "node"
	Claim       Kind = "claim"
	Pool        Kind = "pool"
	Overlay     Kind = "overlay"
	Buffer      Kind = "buffer"
	Reservation Kind = "reservation"
	Decision    Kind = "decision"
	Deployment  Kind = "deployment"
	StatefulSet Kind = "statefulset"
	Job         Kind = "job"
	CronJob     Kind = "cronjob"
	DaemonSet   Kind = "daemonset"
	ReplicaSet  Kind = "replicaset"
	Namespace   Kind = "namespace"
)

const kindsInWords = "pod, deployment, statefulset, job, cronjob, daemonset, replicaset, namespace, node, claim, pool, overlay, buffer, reservation or decision"

var namespaced = []Kind{Pod, Deployment, StatefulSet, Job, CronJob, DaemonSet, ReplicaSet, Buffer}

// spellings leaves out plurals.
var spellings = map[string]Kind{
	"pod": Pod, "po": Pod, "node": Node, "no": Node, "claim": Claim, "nodeclaim": Claim, "pool": Pool, "nodepool": Pool, "decision": Decision,
	"deployment": Deployment, "deploy": Deployment, "statefulset": StatefulSet, "sts": StatefulSet, "job": Job, "cronjob": CronJob, "cj": CronJob,
	"daemonset": DaemonSet, "ds": DaemonSet, "replicaset": ReplicaSet, "rs": ReplicaSet, "namespace": Namespace, "ns": Namespace,
	"overlay": Overlay, "nodeoverlay": Overlay, "buffer": Buffer, "capacitybuffer": Buffer, "cb": Buffer, "reservation": Reservation,
}

// kindOf takes kubectl's spellings: Deployment, deployments, deploy, deployment.apps.
func kindOf(word string) (Kind, bool) {
	word, group, _ := strings.Cut(strings.ToLower(word), ".")
	if group = strings.TrimPrefix(group, "v1."); !slices.Contains([]string{"", "apps", "batch", "karpenter.sh", "autoscaling.x-k8s.io"}, group) {
		return "", false
	}
	kind, known := spellings[word]
	if !known {
		kind, known = spellings[strings.TrimSuffix(word, "s")]
	}
	return kind, known
}

// Subject is one thing. The Name of one that has a namespace may begin with that and a slash.
type Subject struct {
	Kind Kind
	Name string
}

// Split takes KIND NAME or KIND/NAME from the end of a command line, and returns the logs before it.
func Split(args []string) (logs []string, subject Subject, err error) {
	n := len(args)
	var joined Subject
	if n >= 1 {
		word, name, _ := strings.Cut(args[n-1], "/")
		if kind, known := kindOf(word); known && name != "" {
			joined = Subject{kind, name}
		}
	}
	if n >= 2 && args[n-1] != "" {
		// In `jobs pod/web-0`, jobs may be a log's folder.
		_, absent := os.Stat(args[n-2])
		if kind, known := kindOf(args[n-2]); known && (joined.Name == "" || absent != nil) {
			return args[:n-2], Subject{kind, args[n-1]}, nil
		}
	}
	if joined.Name != "" {
		return args[:n-1], joined, nil
	}
	return nil, Subject{}, errors.New("name a log, a kind (" + kindsInWords + ") and a name, as in: pod default/web-0; with no log, the cluster is asked")
}

// In puts the subject in a namespace, if it is of a kind that has one and names none. A namespace that
// was asked for must agree with one that it names.
func (s Subject) In(namespace string, askedFor bool) (Subject, error) {
	if namespace == "" || !slices.Contains(namespaced, s.Kind) {
		return s, nil
	}
	switch own, _, qualified := strings.Cut(s.Name, "/"); {
	case !qualified:
		s.Name = namespace + "/" + s.Name
	case askedFor && own != namespace:
		return s, fmt.Errorf("%s is not in namespace %s, which -n names", s.Name, namespace)
	}
	return s, nil
}
