// Package live copies the log of a running karp through the API server's exec, with the user's own
// rights. It runs karp capture only as the first release knows it, so any replica can answer.
package live

import (
	"errors"
	"fmt"
	"time"

	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// DefaultSelector finds the pods of the chart.
const DefaultSelector = "app.kubernetes.io/name=karp"

// ErrNoCluster means that no kubeconfig names a cluster.
var ErrNoCluster = errors.New("no kubeconfig names a cluster")

// Options say which cluster to ask, as whom, and where karp is in it.
type Options struct {
	// These five are kubectl's.
	Kubeconfig, Context, Namespace, As string
	AsGroups                           []string

	// KarpNamespace is looked for if it is empty.
	KarpNamespace string
	// Selector picks karp's pods, and Replica, if it is set, one of them.
	Selector, Replica string
	// Patience is how long a replica may send nothing.
	Patience time.Duration
}

// Cluster is an API server with a karp behind it.
type Cluster struct {
	// Namespace is the one that the user's own objects are in.
	Namespace string

	options Options
	config  *rest.Config
	core    corev1client.CoreV1Interface
}

// Connect reads the kubeconfig where kubectl would. It sends nothing.
func Connect(options Options) (*Cluster, error) {
	if options.Patience <= 0 {
		return nil, errors.New("--replica-timeout must be more than zero")
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules, rules.WarnIfAllMissing = options.Kubeconfig, nil, false
	overrides := &clientcmd.ConfigOverrides{CurrentContext: options.Context}
	overrides.Context.Namespace = options.Namespace
	overrides.AuthInfo.Impersonate, overrides.AuthInfo.ImpersonateGroups = options.As, options.AsGroups
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)

	c := &Cluster{options: options}
	var err error
	if c.config, err = loader.ClientConfig(); clientcmd.IsEmptyConfig(err) {
		return nil, ErrNoCluster
	}
	if err == nil {
		c.Namespace, _, err = loader.Namespace()
	}
	if err == nil {
		c.config.WarningHandler = rest.NoWarnings{}
		c.core, err = corev1client.NewForConfig(c.config)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	return c, nil
}
