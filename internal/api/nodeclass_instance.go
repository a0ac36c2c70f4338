package api

import "k8s.io/apimachinery/pkg/api/resource"

// KubeletConfiguration holds the kubelet settings that a class can choose. They mean what they do
// in the kubelet's own configuration file.
//
// +kubebuilder:validation:XValidation:rule="!has(self.imageGCHighThresholdPercent) || !has(self.imageGCLowThresholdPercent) || self.imageGCLowThresholdPercent < self.imageGCHighThresholdPercent",message="imageGCLowThresholdPercent must be under imageGCHighThresholdPercent"
// +kubebuilder:validation:XValidation:rule="!has(self.evictionSoft) || self.evictionSoft.all(k, has(self.evictionSoftGracePeriod) && k in self.evictionSoftGracePeriod)",message="each signal in evictionSoft needs an entry in evictionSoftGracePeriod"
// +kubebuilder:validation:XValidation:rule="!has(self.evictionSoftGracePeriod) || self.evictionSoftGracePeriod.all(k, has(self.evictionSoft) && k in self.evictionSoft)",message="each signal in evictionSoftGracePeriod needs an entry in evictionSoft"
type KubeletConfiguration struct {
	ClusterDNS []string `json:"clusterDNS,omitempty"`
	// +kubebuilder:validation:Minimum=0
	MaxPods *int32 `json:"maxPods,omitempty"`
	// +kubebuilder:validation:Minimum=0
	PodsPerCore    *int32       `json:"podsPerCore,omitempty"`
	SystemReserved Reservations `json:"systemReserved,omitempty"`
	KubeReserved   Reservations `json:"kubeReserved,omitempty"`
	EvictionHard   Thresholds   `json:"evictionHard,omitempty"`
	EvictionSoft   Thresholds   `json:"evictionSoft,omitempty"`
	// +kubebuilder:validation:XValidation:rule="self.all(k, k in ['memory.available','nodefs.available','nodefs.inodesFree','imagefs.available','imagefs.inodesFree','pid.available'])",message="the signals are memory.available, nodefs.available, nodefs.inodesFree, imagefs.available, imagefs.inodesFree and pid.available"
	EvictionSoftGracePeriod   map[string]Duration `json:"evictionSoftGracePeriod,omitempty"`
	EvictionMaxPodGracePeriod *int32              `json:"evictionMaxPodGracePeriod,omitempty"`
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	ImageGCHighThresholdPercent *int32 `json:"imageGCHighThresholdPercent,omitempty"`
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	ImageGCLowThresholdPercent *int32 `json:"imageGCLowThresholdPercent,omitempty"`
	CPUCFSQuota                *bool  `json:"cpuCFSQuota,omitempty"`
}

// MetadataOptions configures the instance metadata service.
type MetadataOptions struct {
	// +kubebuilder:default=enabled
	// +kubebuilder:validation:Enum=enabled;disabled
	HTTPEndpoint string `json:"httpEndpoint,omitempty"`
	// +kubebuilder:default=disabled
	// +kubebuilder:validation:Enum=enabled;disabled
	HTTPProtocolIPv6 string `json:"httpProtocolIPv6,omitempty"`
	// HTTPPutResponseHopLimit keeps pods outside the host's network from the service when it is 1.
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=64
	HTTPPutResponseHopLimit *int64 `json:"httpPutResponseHopLimit,omitempty"`
	// +kubebuilder:default=required
	// +kubebuilder:validation:Enum=required;optional
	HTTPTokens string `json:"httpTokens,omitempty"`
}

// CPUOptions configures an instance's processors.
type CPUOptions struct {
	// +kubebuilder:validation:Enum=enabled;disabled
	NestedVirtualization string `json:"nestedVirtualization,omitempty"`
}

// ConnectionTracking sets how many seconds a network interface remembers an idle connection.
//
// +kubebuilder:validation:MinProperties=1
type ConnectionTracking struct {
	// +kubebuilder:validation:Minimum=60
	// +kubebuilder:validation:Maximum=432000
	TCPEstablishedTimeout *int32 `json:"tcpEstablishedTimeout,omitempty"`
	// +kubebuilder:validation:Minimum=60
	// +kubebuilder:validation:Maximum=180
	UDPStreamTimeout *int32 `json:"udpStreamTimeout,omitempty"`
	// +kubebuilder:validation:Minimum=30
	// +kubebuilder:validation:Maximum=60
	UDPTimeout *int32 `json:"udpTimeout,omitempty"`
}

// BlockDeviceMapping attaches one volume at launch.
type BlockDeviceMapping struct {
	DeviceName string       `json:"deviceName,omitempty"`
	EBS        *BlockDevice `json:"ebs,omitempty"`
	// RootVolume marks the volume that holds the kubelet's folder, and so the node's ephemeral storage.
	RootVolume bool `json:"rootVolume,omitempty"`
}

// BlockDevice describes an EBS volume.
//
// +kubebuilder:validation:XValidation:rule="has(self.volumeSize) || has(self.snapshotID)",message="a volume needs volumeSize or snapshotID"
// +kubebuilder:validation:XValidation:rule="!has(self.volumeInitializationRate) || (has(self.snapshotID) && self.snapshotID.size() > 0)",message="volumeInitializationRate needs snapshotID"
type BlockDevice struct {
	DeleteOnTermination *bool  `json:"deleteOnTermination,omitempty"`
	Encrypted           *bool  `json:"encrypted,omitempty"`
	IOPS                *int64 `json:"iops,omitempty"`
	KMSKeyID            string `json:"kmsKeyID,omitempty"`
	SnapshotID          string `json:"snapshotID,omitempty"`
	// Throughput is in MiB a second, for gp3.
	Throughput *int64 `json:"throughput,omitempty"`
	// VolumeInitializationRate is how many MiB a second are fetched from the snapshot.
	// +kubebuilder:validation:Minimum=100
	// +kubebuilder:validation:Maximum=300
	VolumeInitializationRate *int32 `json:"volumeInitializationRate,omitempty"`
	// VolumeSize is a whole number of Gi, G, Ti or T, up to 64T. It is rounded up to GiB.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^(([1-9][0-9]{0,3}|[1-4][0-9]{4}|5[0-8][0-9]{3}|59000)Gi|([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-3][0-9]{3}|64000)G|([1-9]|[1-4][0-9]|5[0-8])Ti|([1-9]|[1-5][0-9]|6[0-4])T)$`
	VolumeSize *resource.Quantity `json:"volumeSize,omitempty"`
	// +kubebuilder:validation:Enum=standard;io1;io2;gp2;gp3;sc1;st1
	VolumeType string `json:"volumeType,omitempty"`
}

// InterfaceType is the kind of a network interface.
//
// +kubebuilder:validation:Enum=interface;efa-only
type InterfaceType string

// The kinds of network interface.
const (
	InterfaceStandard InterfaceType = "interface"
	InterfaceEFAOnly  InterfaceType = "efa-only"
)

// NetworkInterface is one of an instance's network interfaces.
type NetworkInterface struct {
	// +kubebuilder:validation:Minimum=0
	NetworkCardIndex int32 `json:"networkCardIndex"`
	// +kubebuilder:validation:Minimum=0
	DeviceIndex   int32         `json:"deviceIndex"`
	InterfaceType InterfaceType `json:"interfaceType"`
}
