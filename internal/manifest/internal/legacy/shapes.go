package legacy

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karp-sh/karp/internal/api"
)

// The types here say which keys the old APIs had. They are decoded for their mistakes alone.

// Shape returns an empty value that an old object can be decoded into.
func Shape(kind string) any {
	switch kind {
	case KindProvisioner:
		return new(object[provisionerSpec])
	case KindTemplate:
		return new(object[templateSpec])
	case api.KindNodePool:
		return new(object[betaPoolSpec])
	default:
		return new(object[betaClassSpec])
	}
}

type object[Spec any] struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     Spec              `json:"spec"`
	Status   struct{}          `json:"status"`
}

type reference struct {
	metav1.TypeMeta
	Name string `json:"name"`
}

type kubelet struct {
	// These two took numbers as well as strings.
	SystemReserved corev1.ResourceList `json:"systemReserved"`
	KubeReserved   corev1.ResourceList `json:"kubeReserved"`
	api.KubeletConfiguration
}

type nodeFields struct {
	Requirements  []api.Requirement `json:"requirements"`
	Taints        []api.Taint       `json:"taints"`
	StartupTaints []api.Taint       `json:"startupTaints"`
}

type provisionerSpec struct {
	api.TemplateMetadata
	nodeFields
	KubeletConfiguration struct {
		kubelet
		ContainerRuntime string `json:"containerRuntime"`
	} `json:"kubeletConfiguration"`
	Provider               templateSpec `json:"provider"`
	ProviderRef            reference    `json:"providerRef"`
	TTLSecondsAfterEmpty   int64        `json:"ttlSecondsAfterEmpty"`
	TTLSecondsUntilExpired int64        `json:"ttlSecondsUntilExpired"`
	Limits                 struct {
		Resources corev1.ResourceList `json:"resources"`
	} `json:"limits"`
	Weight        int32 `json:"weight"`
	Consolidation struct {
		Enabled bool `json:"enabled"`
	} `json:"consolidation"`
}

type instanceFields struct {
	AMIFamily           string                   `json:"amiFamily"`
	InstanceProfile     string                   `json:"instanceProfile"`
	UserData            string                   `json:"userData"`
	Context             string                   `json:"context"`
	Tags                map[string]string        `json:"tags"`
	DetailedMonitoring  bool                     `json:"detailedMonitoring"`
	MetadataOptions     api.MetadataOptions      `json:"metadataOptions"`
	BlockDeviceMappings []api.BlockDeviceMapping `json:"blockDeviceMappings"`
}

type templateSpec struct {
	metav1.TypeMeta
	instanceFields
	AMISelector           map[string]string `json:"amiSelector"`
	SubnetSelector        map[string]string `json:"subnetSelector"`
	SecurityGroupSelector map[string]string `json:"securityGroupSelector"`
	LaunchTemplate        string            `json:"launchTemplate"`
}

type betaPoolSpec struct {
	Template struct {
		Metadata api.TemplateMetadata `json:"metadata"`
		Spec     struct {
			nodeFields
			NodeClassRef struct {
				reference
				Group string `json:"group"`
			} `json:"nodeClassRef"`
			Kubelet   kubelet                  `json:"kubelet"`
			Resources api.ResourceRequirements `json:"resources"`
		} `json:"spec"`
	} `json:"template"`
	Disruption struct {
		api.Disruption
		ExpireAfter api.Duration `json:"expireAfter"`
	} `json:"disruption"`
	Limits corev1.ResourceList `json:"limits"`
	Weight int32               `json:"weight"`
}

type betaClassSpec struct {
	instanceFields
	Role                       string                          `json:"role"`
	AMISelectorTerms           []api.AMISelectorTerm           `json:"amiSelectorTerms"`
	SubnetSelectorTerms        []api.SubnetSelectorTerm        `json:"subnetSelectorTerms"`
	SecurityGroupSelectorTerms []api.SecurityGroupSelectorTerm `json:"securityGroupSelectorTerms"`
	AssociatePublicIPAddress   bool                            `json:"associatePublicIPAddress"`
	InstanceStorePolicy        string                          `json:"instanceStorePolicy"`
}
