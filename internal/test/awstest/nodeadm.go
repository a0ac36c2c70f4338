package awstest

import (
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/mail"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/karp-sh/karp/internal/core/model"
)

// NodeadmConfig is written from nodeadm's documentation, and shares nothing with the code under test.
type NodeadmConfig struct {
	Spec struct {
		Cluster struct {
			Name, APIServerEndpoint, CIDR string
			CertificateAuthority          []byte
		}
		Kubelet struct {
			Flags  []string
			Config struct {
				MaxPods            int64
				RegisterWithTaints []corev1.Taint
			}
		}
	}
}

// Nodeadm reads what its user data tells an AL2023 instance.
func (i *Instance) Nodeadm() (config NodeadmConfig, err error) {
	message, err := mail.ReadMessage(strings.NewReader(i.UserData))
	if err != nil {
		return config, err
	}
	_, parameters, err := mime.ParseMediaType(message.Header.Get("Content-Type"))
	for parts := multipart.NewReader(message.Body, parameters["boundary"]); err == nil; {
		var part *multipart.Part
		if part, err = parts.NextPart(); err == nil && part.Header.Get("Content-Type") == "application/node.eks.aws" {
			text, readErr := io.ReadAll(part)
			err = errors.Join(readErr, yaml.Unmarshal(text, &config))
		}
	}
	if errors.Is(err, io.EOF) {
		return config, nil
	}
	return config, err
}

// Node is what the kubelet and the cloud controller would register for an amd64 instance.
func (i *Instance) Node(config NodeadmConfig, capacity, allocatable corev1.ResourceList) *corev1.Node {
	labels := map[string]string{
		model.LabelHostname: i.ID, model.LabelInstanceType: i.Type, model.LabelZone: i.Zone, model.LabelArch: "amd64", model.LabelOS: "linux",
	}
	for _, flag := range config.Spec.Kubelet.Flags {
		// Karpenter quotes the list, for the shell.
		for pair := range strings.SplitSeq(strings.Trim(strings.TrimPrefix(flag, "--node-labels="), `"`), ",") {
			key, value, _ := strings.Cut(pair, "=")
			labels[key] = value
		}
	}
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: i.ID, Labels: labels},
		Spec:       corev1.NodeSpec{ProviderID: i.ProviderID(), Taints: config.Spec.Kubelet.Config.RegisterWithTaints},
		Status:     corev1.NodeStatus{Capacity: capacity, Allocatable: allocatable},
	}
}
