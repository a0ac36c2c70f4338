package api

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// EC2NodeClass holds the AWS settings of nodes: network, image, identity and disks.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=ec2nodeclasses,scope=Cluster,categories=karpenter,shortName={ec2nc,ec2ncs}
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Role",type=string,priority=1,JSONPath=`.spec.role`
type EC2NodeClass struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   EC2NodeClassSpec   `json:"spec,omitempty"`
	Status EC2NodeClassStatus `json:"status,omitempty,omitzero"`
}

// EC2NodeClassList is a list of EC2NodeClasses.
//
// +kubebuilder:object:root=true
type EC2NodeClassList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []EC2NodeClass `json:"items"`
}

// AMIFamily says how an image is told to join the cluster.
//
// +kubebuilder:validation:Enum=AL2;AL2023;Bottlerocket;Custom;Windows2019;Windows2022;Windows2025
type AMIFamily string

// The AMI families.
const (
	FamilyAL2          AMIFamily = "AL2"
	FamilyAL2023       AMIFamily = "AL2023"
	FamilyBottlerocket AMIFamily = "Bottlerocket"
	FamilyCustom       AMIFamily = "Custom"
	FamilyWindows2019  AMIFamily = "Windows2019"
	FamilyWindows2022  AMIFamily = "Windows2022"
	FamilyWindows2025  AMIFamily = "Windows2025"
)

// IsWindows reports whether the family is one of the Windows ones.
func (f AMIFamily) IsWindows() bool { return strings.HasPrefix(string(f), "Windows") }

// InstanceStorePolicy says what is done with an instance's local disks.
//
// +kubebuilder:validation:Enum=RAID0
type InstanceStorePolicy string

// RAID0 joins the local disks into the node's ephemeral storage.
const RAID0 InstanceStorePolicy = "RAID0"

// EC2NodeClassSpec is a class's settings. In each list of selector terms, any one term is enough,
// and all the fields of a term must match.
//
// +kubebuilder:validation:XValidation:rule="has(self.role) != has(self.instanceProfile)",message="set either role or instanceProfile"
// +kubebuilder:validation:XValidation:rule="has(self.amiFamily) || self.amiSelectorTerms.exists(t, has(t.alias))",message="amiFamily is needed unless amiSelectorTerms has an alias"
// +kubebuilder:validation:XValidation:rule="!has(self.amiFamily) || self.amiFamily == 'Custom' || self.amiSelectorTerms.all(t, !has(t.alias) || t.alias.find('^[^@]+') == self.amiFamily.lowerAscii())",message="amiFamily must be Custom or the family of the alias"
type EC2NodeClassSpec struct {
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=30
	// +kubebuilder:validation:XValidation:rule="self.all(t, has(t.tags) || has(t.id))",message="each term needs tags or id"
	// +kubebuilder:validation:XValidation:rule="self.size() == 0 || self.exists(t, !(has(t.id) && has(t.tags)))",message="a term with id can have no other field"
	SubnetSelectorTerms []SubnetSelectorTerm `json:"subnetSelectorTerms"`
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=30
	// +kubebuilder:validation:XValidation:rule="self.all(t, has(t.tags) || has(t.id) || has(t.name))",message="each term needs tags, id or name"
	// +kubebuilder:validation:XValidation:rule="self.size() == 0 || self.exists(t, !has(t.id) || !(has(t.tags) || has(t.name)))",message="a term with id can have no other field"
	// +kubebuilder:validation:XValidation:rule="self.size() == 0 || self.exists(t, !has(t.name) || !(has(t.tags) || has(t.id)))",message="a term with name can have no other field"
	SecurityGroupSelectorTerms []SecurityGroupSelectorTerm `json:"securityGroupSelectorTerms"`
	// CapacityReservationSelectorTerms selects the reservations that pools which allow the capacity type reserved may use.
	// +kubebuilder:validation:MaxItems=30
	// +kubebuilder:validation:XValidation:rule="self.all(t, has(t.tags) || has(t.id) || has(t.instanceMatchCriteria))",message="each term needs tags, id or instanceMatchCriteria"
	// +kubebuilder:validation:XValidation:rule="self.size() == 0 || self.exists(t, !has(t.id) || !(has(t.tags) || has(t.ownerID) || has(t.instanceMatchCriteria)))",message="a term with id can have no other field"
	CapacityReservationSelectorTerms []CapacityReservationSelectorTerm `json:"capacityReservationSelectorTerms,omitempty"`
	// PlacementGroupSelector selects the placement group that instances are launched in.
	PlacementGroupSelector *PlacementGroupSelector `json:"placementGroupSelector,omitempty"`
	// AssociatePublicIPAddress overrides the subnet's choice of giving instances a public address.
	AssociatePublicIPAddress *bool `json:"associatePublicIPAddress,omitempty"`
	// IPPrefixCount is how many IP prefixes the network interface starts with.
	// +kubebuilder:validation:Minimum=0
	IPPrefixCount *int32 `json:"ipPrefixCount,omitempty"`
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=30
	// +kubebuilder:validation:XValidation:rule="self.all(t, has(t.alias) || has(t.id) || has(t.name) || has(t.tags) || has(t.ssmParameter))",message="each term needs alias, id, name, tags or ssmParameter"
	// +kubebuilder:validation:XValidation:rule="self.all(t, !has(t.id) || !(has(t.alias) || has(t.tags) || has(t.name) || has(t.owner)))",message="a term with id can have no other field"
	// +kubebuilder:validation:XValidation:rule="self.all(t, !has(t.alias) || !(has(t.id) || has(t.tags) || has(t.name) || has(t.owner)))",message="a term with alias can have no other field"
	// +kubebuilder:validation:XValidation:rule="self.size() == 1 || self.all(t, !has(t.alias))",message="a term with alias must be the only term"
	AMISelectorTerms []AMISelectorTerm `json:"amiSelectorTerms"`
	// AMIFamily decides the form of the user data and the default disks. An alias implies it.
	AMIFamily AMIFamily `json:"amiFamily,omitempty"`
	// UserData is merged with what the node needs to join. The family Custom sends it as it is.
	UserData string `json:"userData,omitempty"`
	// Role is the nodes' IAM role. karp keeps an instance profile for it.
	// +kubebuilder:validation:MinLength=1
	Role string `json:"role,omitempty"`
	// InstanceProfile is an instance profile that is kept by someone else.
	// +kubebuilder:validation:MinLength=1
	InstanceProfile string `json:"instanceProfile,omitempty"`
	// Tags are put on instances, volumes and launch templates.
	// +kubebuilder:validation:XValidation:rule="!('' in self)",message="a tag's key cannot be empty"
	// +kubebuilder:validation:XValidation:rule="self.all(k, !k.startsWith('kubernetes.io/cluster'))",message="tags that begin with kubernetes.io/cluster are reserved"
	// +kubebuilder:validation:XValidation:rule="['eks:eks-cluster-name','karpenter.sh/nodepool','karpenter.sh/nodeclaim','karpenter.k8s.aws/ec2nodeclass'].all(k, !(k in self))",message="the tags that name a node's cluster, pool, claim and class are reserved"
	Tags    map[string]string     `json:"tags,omitempty"`
	Kubelet *KubeletConfiguration `json:"kubelet,omitempty"`
	// BlockDeviceMappings replace the family's default disks.
	// +kubebuilder:validation:MaxItems=50
	// +kubebuilder:validation:XValidation:rule="self.filter(m, has(m.rootVolume) && m.rootVolume).size() < 2",message="only one mapping can be the root volume"
	BlockDeviceMappings []BlockDeviceMapping `json:"blockDeviceMappings,omitempty"`
	InstanceStorePolicy InstanceStorePolicy  `json:"instanceStorePolicy,omitempty"`
	// NetworkInterfaces lists an instance's interfaces. If it is unset, a node gets EFAs only when a pod asks for one.
	// +kubebuilder:validation:MaxItems=150
	// +kubebuilder:validation:XValidation:rule="self.size() == 0 || self.exists(n, n.networkCardIndex == 0 && n.deviceIndex == 0 && n.interfaceType == 'interface')",message="device 0 of card 0 must be listed, with the type interface"
	// +kubebuilder:validation:XValidation:rule="self.all(a, self.exists_one(b, a.networkCardIndex == b.networkCardIndex && (a.deviceIndex == b.deviceIndex || (a.interfaceType == 'efa-only' && b.interfaceType == 'efa-only'))))",message="a card can have each device index once, and one efa-only interface"
	NetworkInterfaces []NetworkInterface `json:"networkInterfaces,omitempty"`
	// DetailedMonitoring turns on CloudWatch's one-minute metrics.
	DetailedMonitoring *bool `json:"detailedMonitoring,omitempty"`
	// +kubebuilder:default={httpEndpoint: enabled, httpProtocolIPv6: disabled, httpPutResponseHopLimit: 1, httpTokens: required}
	MetadataOptions    *MetadataOptions    `json:"metadataOptions,omitempty"`
	ConnectionTracking *ConnectionTracking `json:"connectionTracking,omitempty"`
	// Context is passed to CreateFleet.
	Context    string      `json:"context,omitempty"`
	CPUOptions *CPUOptions `json:"cpuOptions,omitempty"`
}

// Alias returns the family and version that an alias such as al2023@latest names. The family is
// empty if the class has no alias, or one of an unknown family.
func (s *EC2NodeClassSpec) Alias() (family AMIFamily, version string) {
	known := [...]AMIFamily{FamilyAL2, FamilyAL2023, FamilyBottlerocket, FamilyWindows2019, FamilyWindows2022, FamilyWindows2025}
	for _, term := range s.AMISelectorTerms {
		name, version, _ := strings.Cut(term.Alias, "@")
		for _, family := range known {
			if name == strings.ToLower(string(family)) {
				return family, version
			}
		}
	}
	return "", ""
}

// Family returns amiFamily if it is set, else the alias's family, else Custom.
func (s *EC2NodeClassSpec) Family() AMIFamily {
	if s.AMIFamily != "" {
		return s.AMIFamily
	}
	if family, _ := s.Alias(); family != "" {
		return family
	}
	return FamilyCustom
}

// SubnetSelectorTerm selects subnets.
type SubnetSelectorTerm struct {
	// Tags must all be present. The value * matches any value.
	// +kubebuilder:validation:MaxProperties=20
	// +kubebuilder:validation:XValidation:rule="self.all(k, k != '' && self[k] != '')",message="a tag's key and value cannot be empty"
	Tags map[string]string `json:"tags,omitempty"`
	// +kubebuilder:validation:Pattern=`subnet-[0-9a-z]+`
	ID string `json:"id,omitempty"`
}

// SecurityGroupSelectorTerm selects security groups.
type SecurityGroupSelectorTerm struct {
	// Tags must all be present. The value * matches any value.
	// +kubebuilder:validation:MaxProperties=20
	// +kubebuilder:validation:XValidation:rule="self.all(k, k != '' && self[k] != '')",message="a tag's key and value cannot be empty"
	Tags map[string]string `json:"tags,omitempty"`
	// +kubebuilder:validation:Pattern=`sg-[0-9a-z]+`
	ID string `json:"id,omitempty"`
	// Name is the group's name, not its Name tag.
	Name string `json:"name,omitempty"`
}

// CapacityReservationSelectorTerm selects capacity reservations.
type CapacityReservationSelectorTerm struct {
	// Tags must all be present. The value * matches any value.
	// +kubebuilder:validation:MaxProperties=20
	// +kubebuilder:validation:XValidation:rule="self.all(k, k != '' && self[k] != '')",message="a tag's key and value cannot be empty"
	Tags map[string]string `json:"tags,omitempty"`
	// +kubebuilder:validation:Pattern=`^cr-[0-9a-z]+$`
	ID string `json:"id,omitempty"`
	// +kubebuilder:validation:Pattern=`^[0-9]{12}$`
	OwnerID string `json:"ownerID,omitempty"`
	// +kubebuilder:validation:Enum=open;targeted
	InstanceMatchCriteria string `json:"instanceMatchCriteria,omitempty"`
}

// PlacementGroupSelector selects one placement group.
//
// +kubebuilder:validation:XValidation:rule="has(self.name) != has(self.id)",message="set either name or id"
type PlacementGroupSelector struct {
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name,omitempty"`
	// +kubebuilder:validation:Pattern=`^pg-[0-9a-z]+$`
	ID string `json:"id,omitempty"`
}

// AMISelectorTerm selects images.
type AMISelectorTerm struct {
	// Alias names a family's EKS images, as in al2023@latest or bottlerocket@v1.39.0.
	// +kubebuilder:validation:MaxLength=30
	// +kubebuilder:validation:XValidation:rule="self.matches('^((al2|al2023|bottlerocket)@.+|windows20(19|22|25)@latest)$')",message="an alias is al2, al2023 or bottlerocket, then @ and a version; or windows2019, windows2022 or windows2025, then @latest"
	Alias string `json:"alias,omitempty"`
	// Tags must all be present. The value * matches any value.
	// +kubebuilder:validation:MaxProperties=20
	// +kubebuilder:validation:XValidation:rule="self.all(k, k != '' && self[k] != '')",message="a tag's key and value cannot be empty"
	Tags map[string]string `json:"tags,omitempty"`
	// +kubebuilder:validation:Pattern=`ami-[0-9a-z]+`
	ID   string `json:"id,omitempty"`
	Name string `json:"name,omitempty"`
	// Owner is an account ID, self, amazon or aws-marketplace.
	Owner string `json:"owner,omitempty"`
	// SSMParameter names a parameter that holds an image's ID.
	SSMParameter string `json:"ssmParameter,omitempty"`
}
