package userdata

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// keys says what a TOML table may hold, and the same of each table in it. A nil one allows everything.
type keys map[string]keys

// otherKeys stands for every key that is not named.
const otherKeys = "*"

func keysOf(names string) keys {
	k := keys{}
	for name := range strings.FieldsSeq(names) {
		k[name] = nil
	}
	return k
}

// bottlerocketKeys are those that Karpenter 1.14 passes on. Bottlerocket does not boot with a key that it
// does not know, so a class that has worked for years may hold a misspelt one.
func bottlerocketKeys() keys {
	kubernetes := keysOf(`
		allowed-unsafe-sysctls api-server cloud-provider cluster-certificate cluster-dns-ip cluster-domain cluster-name
		container-log-max-files container-log-max-size container-log-max-workers container-log-monitor-interval
		cpu-cfs-quota-enforced cpu-manager-policy cpu-manager-policy-options cpu-manager-reconcile-period
		device-ownership-from-security-context event-burst event-qps
		eviction-hard eviction-max-pod-grace-period eviction-soft eviction-soft-grace-period hostname-override-source ids-per-pod
		image-gc-high-threshold-percent image-gc-low-threshold-percent kube-api-burst kube-api-qps kube-reserved log-level
		max-pods memory-manager-policy node-labels node-taints pod-pids-limit registry-burst registry-qps seccomp-default
		server-tls-bootstrap shutdown-grace-period shutdown-grace-period-for-critical-pods single-process-oom-kill
		system-reserved topology-manager-policy topology-manager-scope`)
	kubernetes["credential-providers"] = keys{otherKeys: keysOf("cache-duration enabled environment image-patterns")}
	kubernetes["static-pods"] = keys{otherKeys: keysOf("enabled manifest")}
	kubernetes["topology-manager-policy-options"] = keysOf("max-allowable-numa-nodes prefer-closest-numa-nodes")
	return keys{"settings": {
		"kubernetes":         kubernetes,
		"bootstrap-commands": {otherKeys: keysOf("commands essential mode")},
		otherKeys:            nil,
	}}
}

// prune deletes the keys that are not allowed, and returns their paths, quoted.
func (k keys) prune(t table, prefix string) (dropped []string) {
	for _, key := range slices.Sorted(maps.Keys(t)) {
		value := t[key]
		// Karpenter reads known keys in any case, and writes them in lower case.
		if _, known := k[strings.ToLower(key)]; known {
			delete(t, key)
			key = strings.ToLower(key)
			t[key] = value
		}
		inner, allowed := k[key]
		if !allowed {
			inner, allowed = k[otherKeys]
		}
		if nested, isTable := value.(table); isTable && inner != nil {
			dropped = append(dropped, inner.prune(nested, prefix+key+".")...)
		} else if !allowed {
			delete(t, key)
			dropped = append(dropped, fmt.Sprintf("%.100q", prefix+key))
		}
	}
	return dropped
}
