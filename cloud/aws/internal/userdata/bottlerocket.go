package userdata

import (
	"errors"
	"fmt"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/karp-sh/karp/internal/text/describe"
)

// table is a TOML table. Its values are whatever the user wrote.
type table = map[string]any

// forBottlerocket writes our settings over the user's, and keeps the others but for unknown keys.
func (j *joining) forBottlerocket() (string, error) {
	document := table{}
	if err := toml.Unmarshal([]byte(j.own), &document); err != nil {
		if syntax := (*toml.DecodeError)(nil); errors.As(err, &syntax) {
			line, column := syntax.Position()
			return "", fmt.Errorf("userData is not valid TOML at line %d, column %d", line, column)
		}
		return "", errors.New("userData is not valid TOML")
	}
	if dropped := bottlerocketKeys().prune(document, ""); len(dropped) > 0 {
		j.warnings = append(j.warnings, "userData has keys that karp, like Karpenter, does not know and leaves out: "+describe.List(dropped))
	}
	labels, err := tableAt(document, "settings", "kubernetes", "node-labels")
	if err != nil {
		return "", err
	}
	for key, value := range j.labels {
		labels[key] = value
	}
	kubernetes, _ := tableAt(document, "settings", "kubernetes")
	j.setKubernetes(kubernetes)
	if j.raid {
		commands, err := tableAt(document, "settings", "bootstrap-commands")
		if err != nil {
			return "", err
		}
		bind := []string{"apiclient", "ephemeral-storage", "bind"}
		if !knowsItsFolders(j.release) {
			bind = append(bind, "--dirs", "/var/lib/containerd", "/var/lib/kubelet", "/var/log/pods")
		}
		commands["000-mount-instance-storage"] = table{
			"mode": "always", "essential": true, "commands": [][]string{{"apiclient", "ephemeral-storage", "init"}, bind},
		}
	}
	text, err := toml.Marshal(document)
	return string(text), err
}

// releaseOf goes by the alias, or else by a name such as bottlerocket-aws-k8s-1.33-x86_64-v1.46.0-431fe75a.
func releaseOf(node Node) string {
	if _, release := node.Class.Alias(); release != "" {
		return release
	}
	for word := range strings.SplitSeq(node.ImageName, "-") {
		// In a name of the user's own, a version may be of anything.
		if _, err := version.ParseSemantic(word); err == nil && word[0] == 'v' && strings.Contains(node.ImageName, "bottlerocket") {
			return word
		}
	}
	return ""
}

// knowsItsFolders reports whether a release can bind every folder that belongs on local disks, SOCI's too, with none named.
func knowsItsFolders(release string) bool {
	parsed, err := version.ParseSemantic(release)
	return release == "latest" || err == nil && parsed.AtLeast(version.MajorMinor(1, 46))
}

func (j *joining) setKubernetes(settings table) {
	k := &j.kubelet
	settings["cluster-name"], settings["api-server"], settings["cluster-certificate"] = j.cluster.Name, j.cluster.Endpoint, j.cluster.CA
	settings["max-pods"] = *k.MaxPods
	if len(k.ClusterDNS) > 0 {
		settings["cluster-dns-ip"] = k.ClusterDNS[0]
	}
	taints := map[string][]string{}
	for _, taint := range j.taints {
		taints[taint.Key] = append(taints[taint.Key], taint.Value+":"+string(taint.Effect))
	}
	settings["node-taints"] = taints

	for key, values := range map[string]map[string]string{
		"kube-reserved": k.KubeReserved, "system-reserved": k.SystemReserved,
		"eviction-hard": k.EvictionHard, "eviction-soft": k.EvictionSoft, "eviction-soft-grace-period": gracePeriods(k),
	} {
		if len(values) > 0 {
			settings[key] = values
		}
	}
	// Older versions take these two only as text.
	for key, percent := range map[string]*int32{
		"image-gc-high-threshold-percent": k.ImageGCHighThresholdPercent, "image-gc-low-threshold-percent": k.ImageGCLowThresholdPercent,
	} {
		if percent != nil {
			settings[key] = optional(percent)
		}
	}
	if k.EvictionMaxPodGracePeriod != nil {
		settings["eviction-max-pod-grace-period"] = *k.EvictionMaxPodGracePeriod
	}
	if k.CPUCFSQuota != nil {
		settings["cpu-cfs-quota-enforced"] = *k.CPUCFSQuota
	}
}

// tableAt returns the table at a path, and makes it if it is missing.
func tableAt(t table, path ...string) (table, error) {
	for _, key := range path {
		if t[key] == nil {
			t[key] = table{}
		}
		inner, isTable := t[key].(table)
		if !isTable {
			return nil, fmt.Errorf("in userData, %s must be a TOML table", key)
		}
		t = inner
	}
	return t, nil
}
