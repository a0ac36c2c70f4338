package awstest

import (
	"crypto/sha256"
	"fmt"
	"net/http"
)

// The releases of the images that AWS publishes here, and the one Kubernetes version they are for.
const (
	OldRelease        = "v20260101"
	NewRelease        = "v20260201"
	KubernetesVersion = "1.34"
)

// Image is a public image.
type Image struct {
	ID, Name, Architecture, Release string
	// latest and pinned are the paths of the parameters that name it.
	latest, pinned string
}

// Images lists the public images. No Neuron image is published, as in a region without that hardware.
func Images() []Image {
	var images []Image
	for _, release := range []string{OldRelease, NewRelease} {
		add := func(name, architecture, folder, latest, pinned string) {
			images = append(images, Image{
				ID: ImageID(name), Name: name, Architecture: architecture, Release: release,
				latest: "/aws/service/" + folder + "/" + latest + "/image_id", pinned: "/aws/service/" + folder + "/" + pinned + "/image_id",
			})
		}
		const eks = "eks/optimized-ami/" + KubernetesVersion
		for _, kind := range [][2]string{{"x86_64", "standard"}, {"arm64", "standard"}, {"x86_64", "nvidia"}} {
			name := fmt.Sprintf("amazon-eks-node-al2023-%s-%s-%s-%s", kind[0], kind[1], KubernetesVersion, release)
			add(name, kind[0], eks+"/amazon-linux-2023/"+kind[0]+"/"+kind[1], "recommended", name)
		}
		name := "amazon-eks-node-" + KubernetesVersion + "-" + release
		add(name, "x86_64", eks+"/amazon-linux-2", "recommended", name)
		for _, kind := range [][2]string{{"", "x86_64"}, {"", "arm64"}, {"-nvidia", "x86_64"}, {"-nvidia", "arm64"}} {
			add("bottlerocket"+kind[0]+"-"+kind[1]+"-"+release, kind[1], "bottlerocket/aws-k8s-"+KubernetesVersion+kind[0]+"/"+kind[1], "latest", release[1:])
		}
		// Windows' releases cannot be pinned, and that of 2025 is for later versions of Kubernetes.
		for _, year := range []string{"2019", "2022"} {
			edition := "Windows_Server-" + year + "-English-Core-EKS_Optimized-" + KubernetesVersion
			images = append(images, Image{
				ID: ImageID(edition + "-" + release), Name: edition + "-" + release, Architecture: "x86_64", Release: release,
				latest: "/aws/service/ami-windows-latest/" + edition + "/image_id",
			})
		}
	}
	return images
}

// ImageID gives the ID of the public image with a name.
func ImageID(name string) string { return fmt.Sprintf("ami-0%.8x", sha256.Sum256([]byte(name))) }

func (s *StandIn) publicParameter(c *Call) Reply {
	name := c.field("Name")
	for _, image := range Images() {
		if name == image.pinned || name == image.latest && image.Release == s.world.Release {
			return jsonReply(map[string]map[string]string{"Parameter": {"Name": name, "Value": image.ID}})
		}
	}
	return c.Error(http.StatusBadRequest, "ParameterNotFound", name)
}

func (i Image) created() string {
	return i.Release[1:5] + "-" + i.Release[5:7] + "-" + i.Release[7:] + "T00:00:00.000Z"
}
