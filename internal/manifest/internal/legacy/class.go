package legacy

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/manifest/internal/tree"
)

// RolePlaceholder stands for the node role of a template that relied on Karpenter's global setting.
const RolePlaceholder = "REPLACE-WITH-YOUR-NODE-ROLE"

// Template upgrades a v1alpha1 AWSNodeTemplate to an EC2NodeClass.
func Template(old tree.Field) *Upgrade {
	u := begin(old, api.AWSAPIVersion, api.KindEC2NodeClass)
	u.templateSpec(old.Get("spec"))
	return u
}

func (u *Upgrade) templateSpec(spec tree.Field) {
	u.set(tree.Map(), spec, "spec")
	if profile := spec.Get("instanceProfile"); profile.Present() {
		u.carry(profile, "spec.instanceProfile")
	} else {
		u.set(tree.String(RolePlaceholder), profile, "spec.role")
		u.changef(profile, "is not set, and v1 has no default instance profile: put your nodes' IAM role in place of %s", RolePlaceholder)
	}
	u.selector(spec.Get("amiSelector"), "spec.amiSelectorTerms")
	u.images(spec, string(api.FamilyAL2))
	u.selector(spec.Get("subnetSelector"), "spec.subnetSelectorTerms")
	u.selector(spec.Get("securityGroupSelector"), "spec.securityGroupSelectorTerms")
	for _, key := range []string{"tags", "context", "detailedMonitoring", "blockDeviceMappings", "metadataOptions", "userData"} {
		u.carry(spec.Get(key), "spec."+key)
	}
	u.keepHopLimit(spec)
	if template := spec.Get("launchTemplate"); template.Present() {
		u.fail(template, "v1 cannot use a launch template of your own; give its image, user data, disks and security groups here instead")
	}
}

// BetaClass upgrades a v1beta1 EC2NodeClass.
func BetaClass(old tree.Field) *Upgrade {
	u, spec := begin(old, api.AWSAPIVersion, api.KindEC2NodeClass), old.Get("spec")
	u.carry(spec, "spec")
	if !spec.Has("amiFamily") {
		u.fail(spec.Get("amiFamily"), "is required in v1beta1")
	}
	u.images(spec, string(api.FamilyAL2))
	u.keepHopLimit(spec)
	return u
}

// images says which image to run. The old APIs took a family's latest unless told otherwise.
func (u *Upgrade) images(spec tree.Field, usualFamily string) {
	family, selected := spec.Get("amiFamily"), u.Root.Get("spec", "amiSelectorTerms").Len() > 0
	name := family.Text()
	if name == "" {
		name = usualFamily
	}
	if name == "Ubuntu" {
		name = string(api.FamilyAL2)
		if !selected {
			u.fail(family, "v1 has no Ubuntu family; select an Ubuntu image by ID or name, and it is started as AL2 is")
		}
		u.changef(family, "v1 has no Ubuntu family, so it becomes AL2, whose user data is alike; check that the root device is /dev/sda1")
	}
	u.set(tree.String(name), family, "spec.amiFamily")
	if !selected && name != string(api.FamilyCustom) {
		alias := strings.ToLower(name) + "@latest"
		u.set(tree.List(tree.Map("alias", alias)), family, "spec.amiSelectorTerms")
		u.changef(family, "v1 requires amiSelectorTerms, so the alias %s is added: each new release drifts the nodes, unless you pin a version", alias)
	}
}

func (u *Upgrade) keepHopLimit(spec tree.Field) {
	if limit := spec.Get("metadataOptions", "httpPutResponseHopLimit"); !limit.Present() {
		u.set(&yaml.Node{Kind: yaml.ScalarNode, Tag: tree.TagInt, Value: "2"}, limit, "spec.metadataOptions.httpPutResponseHopLimit")
		u.changef(limit, "is written as 2, the old default; v1's is 1, which keeps pods from the instance's metadata and role")
	}
}

// selector turns a map of tags, where a comma means "or", into terms.
func (u *Upgrade) selector(old tree.Field, to string) {
	// One more than v1 allows, so that its rule reports a selector with too many combinations.
	const mostTerms = 31
	if old.Len() == 0 {
		u.origins = append(u.origins, [2]string{to, old.Path})
		return
	}
	terms := []*yaml.Node{tree.Map()}
	for key, value := range old.Entries() {
		path := []string{"tags", key}
		switch key {
		case "aws-ids", "aws::ids":
			path = []string{"id"}
		case "aws::name":
			path = []string{"name"}
		case "aws::owners":
			path = []string{"owner"}
		}
		var product []*yaml.Node
		for choice := range strings.SplitSeq(value.Text(), ",") {
			for _, term := range terms[:min(len(terms), mostTerms-len(product))] {
				term = tree.Clone(term)
				tree.Root(term).Set(tree.String(strings.TrimSpace(choice)), path...)
				product = append(product, term)
			}
		}
		terms = product
	}
	if tree.Root(terms[0]).Has("id") && old.Len() > 1 {
		u.fail(old, "selects by ID and by other keys at once, which v1 cannot; keep the IDs alone")
		terms = slices.Clip(terms[:1])
		terms[0] = tree.Map("id", tree.Root(terms[0]).Get("id").Text())
	}
	u.set(tree.List(terms...), old, to)
}
