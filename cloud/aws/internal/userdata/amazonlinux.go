package userdata

import (
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/karp-sh/karp/internal/api"
)

// nodeConfig is the part of nodeadm's configuration that karp sets.
type nodeConfig struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Spec       struct {
		Cluster struct {
			Name                 string `json:"name"`
			APIServerEndpoint    string `json:"apiServerEndpoint"`
			CertificateAuthority string `json:"certificateAuthority"`
			CIDR                 string `json:"cidr"`
		} `json:"cluster"`
		Instance struct {
			LocalStorage struct {
				Strategy api.InstanceStorePolicy `json:"strategy"`
			} `json:"localStorage"`
		} `json:"instance,omitzero"`
		Kubelet struct {
			Config struct {
				api.KubeletConfiguration
				RegisterWithTaints []corev1.Taint `json:"registerWithTaints"`
			} `json:"config"`
			Flags []string `json:"flags"`
		} `json:"kubelet"`
	} `json:"spec"`
}

// forNodeadm writes AL2023's form. nodeadm merges NodeConfigs in order, so ours, the last, wins.
func (j *joining) forNodeadm() (string, error) {
	if j.cluster.ServiceCIDR == "" {
		return "", errors.New("AL2023 needs the cluster's service CIDR, which EKS did not give")
	}
	parts, err := j.ownParts(func(text string) string {
		if strings.Contains(text, "node.eks.aws/") && yaml.Unmarshal([]byte(text), &struct{}{}) == nil {
			return typeNodeConfig
		}
		return typeShell
	})
	if err != nil {
		return "", err
	}
	config := nodeConfig{APIVersion: "node.eks.aws/v1alpha1", Kind: "NodeConfig"}
	cluster, kubelet := &config.Spec.Cluster, &config.Spec.Kubelet
	cluster.Name, cluster.APIServerEndpoint = j.cluster.Name, j.cluster.Endpoint
	cluster.CertificateAuthority, cluster.CIDR = j.cluster.CA, j.cluster.ServiceCIDR
	kubelet.Config.KubeletConfiguration, kubelet.Config.RegisterWithTaints = j.kubelet, j.taints
	kubelet.Flags = []string{"--node-labels=" + pairs(j.labels, "=")}
	if j.raid {
		config.Spec.Instance.LocalStorage.Strategy = api.RAID0
	}
	text, err := yaml.Marshal(config)
	if err != nil {
		return "", err
	}
	return joinMIME(append(parts, newPart(typeNodeConfig, string(text))))
}

// logOutput is the usual line on EC2. It puts a failed join where people look: in that file and on the serial console.
const logOutput = "exec > >(tee /var/log/user-data.log|logger -t user-data -s 2>/dev/console) 2>&1"

// forBootstrapScript writes AL2's form: the user's parts, then a call of the image's own script.
func (j *joining) forBootstrapScript() (string, error) {
	parts, err := j.ownParts(func(string) string { return typeShell })
	if err != nil {
		return "", err
	}
	words := []string{"/etc/eks/bootstrap.sh", shellQuote(j.cluster.Name)}
	option := func(name, value string) { words = append(words, "\\\n ", name, shellQuote(value)) }
	option("--apiserver-endpoint", j.cluster.Endpoint)
	option("--b64-cluster-ca", j.cluster.CA)
	// A cluster that has no kube-dns shows its family only in the class's own address for DNS.
	if j.cluster.IPv6() || len(j.kubelet.ClusterDNS) > 0 && strings.Contains(j.kubelet.ClusterDNS[0], ":") {
		option("--ip-family", "ipv6")
	}
	if len(j.kubelet.ClusterDNS) > 0 {
		option("--dns-cluster-ip", j.kubelet.ClusterDNS[0])
	}
	option("--use-max-pods", "false")
	option("--kubelet-extra-args", strings.Join(j.kubeletFlags(), " "))
	if j.raid {
		option("--local-disks", "raid0")
	}
	return joinMIME(append(parts, newPart(typeShell, "#!/bin/bash -xe\n"+logOutput+"\n"+strings.Join(words, " ")+"\n")))
}

func (j *joining) kubeletFlags() []string {
	var flags, taints []string
	for _, taint := range j.taints {
		taints = append(taints, taint.ToString())
	}
	k := &j.kubelet
	for _, flag := range [][2]string{
		{"node-labels", pairs(j.labels, "=")},
		{"register-with-taints", strings.Join(taints, ",")},
		{"max-pods", optional(k.MaxPods)},
		{"pods-per-core", optional(k.PodsPerCore)},
		{"system-reserved", pairs(k.SystemReserved, "=")},
		{"kube-reserved", pairs(k.KubeReserved, "=")},
		{"eviction-hard", pairs(k.EvictionHard, "<")},
		{"eviction-soft", pairs(k.EvictionSoft, "<")},
		{"eviction-soft-grace-period", pairs(gracePeriods(k), "=")},
		{"eviction-max-pod-grace-period", optional(k.EvictionMaxPodGracePeriod)},
		{"image-gc-high-threshold", optional(k.ImageGCHighThresholdPercent)},
		{"image-gc-low-threshold", optional(k.ImageGCLowThresholdPercent)},
		{"cpu-cfs-quota", optional(k.CPUCFSQuota)},
	} {
		if flag[1] != "" {
			flags = append(flags, "--"+flag[0]+"="+flag[1])
		}
	}
	return flags
}

func optional[T int32 | bool](value *T) string {
	if value == nil {
		return ""
	}
	return fmt.Sprint(*value)
}

func shellQuote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
