package rules

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/karp-sh/karp/internal/api"
	"github.com/karp-sh/karp/internal/core/model"
	"github.com/karp-sh/karp/internal/manifest/internal/strict"
	"github.com/karp-sh/karp/internal/manifest/internal/tree"
	"github.com/karp-sh/karp/internal/text/phrase"
)

const (
	maxTerms      = 30
	maxTermTags   = 20
	maxAlias      = 30
	maxDevices    = 50
	maxInterfaces = 150
)

var families = []string{
	string(api.FamilyAL2), string(api.FamilyAL2023), string(api.FamilyBottlerocket),
	string(api.FamilyWindows2019), string(api.FamilyWindows2022), string(api.FamilyWindows2025), string(api.FamilyCustom),
}

// Class checks a v1 EC2NodeClass.
func Class(root tree.Field) []tree.Problem {
	var c checker
	c.objectName(root)
	c.required(root, "spec")
	spec := root.Get("spec")
	if !spec.Present() {
		return c.problems
	}
	c.required(spec, "amiSelectorTerms", "subnetSelectorTerms", "securityGroupSelectorTerms")
	if spec.Has("role") == spec.Has("instanceProfile") {
		c.failf(spec.Get("role"), "give exactly one of role and instanceProfile")
	}
	c.notEmpty(spec.Get("role"))
	c.notEmpty(spec.Get("instanceProfile"))
	c.selectors(spec)
	c.images(spec)
	c.tags(spec.Get("tags"))
	c.devices(spec.Get("blockDeviceMappings"))
	c.interfaces(spec.Get("networkInterfaces"))
	c.kubelet(spec.Get("kubelet"))
	c.instanceOptions(spec)
	return c.problems
}

// termRule is what one kind of selector term may hold.
type termRule struct {
	idPrefix string
	// A term needs one of these.
	selecting []string
	// These admit no other key.
	solitary []string
}

func (c *checker) selectors(spec tree.Field) {
	c.terms(spec.Get("subnetSelectorTerms"), termRule{"subnet-", []string{"tags", "id"}, []string{"id"}})
	c.terms(spec.Get("securityGroupSelectorTerms"), termRule{"sg-", []string{"tags", "id", "name"}, []string{"id", "name"}})
	if reservations := spec.Get("capacityReservationSelectorTerms"); reservations.Len() > 0 {
		c.terms(reservations, termRule{"cr-", []string{"tags", "id", "instanceMatchCriteria"}, []string{"id"}})
		for _, term := range reservations.Items() {
			c.oneOf(term.Get("instanceMatchCriteria"), "open", "targeted")
			if owner := term.Get("ownerID"); owner.Present() && (!digits(owner.Text()) || len(owner.Text()) != 12) {
				c.failf(owner, "%q is not an account ID of 12 digits", tree.Shorten(owner.Text()))
			}
		}
	}
	if group := spec.Get("placementGroupSelector"); group.Present() {
		if group.Has("name") == group.Has("id") {
			c.failf(group, "give exactly one of name and id")
		}
		c.notEmpty(group.Get("name"))
		c.id(group.Get("id"), "pg-")
	}
}

func (c *checker) terms(terms tree.Field, rule termRule) {
	if terms.Present() && terms.Len() == 0 {
		c.failf(terms, "needs at least one term")
	}
	c.atMost(terms, maxTerms)
	for _, term := range terms.Items() {
		if !slices.ContainsFunc(rule.selecting, term.Has) {
			c.failf(term, "selects nothing; give one of %s", strings.Join(rule.selecting, ", "))
		}
		if i := slices.IndexFunc(rule.solitary, term.Has); i >= 0 && term.Len() > 1 {
			c.failf(term, "%s cannot share a term with other keys; make it a term of its own", rule.solitary[i])
		}
		c.id(term.Get("id"), rule.idPrefix)
		c.atMost(term.Get("tags"), maxTermTags)
		for key, value := range term.Get("tags").Entries() {
			if key == "" || value.Text() == "" {
				c.failf(value, `a tag needs a key and a value; "*" stands for any value`)
			}
		}
	}
}

func (c *checker) id(f tree.Field, prefix string) {
	rest, found := strings.CutPrefix(f.Text(), prefix)
	if f.Present() && (!found || rest == "" || strings.Trim(rest, "0123456789abcdefghijklmnopqrstuvwxyz") != "") {
		c.failf(f, "%q is not an ID such as %s0123abcd", tree.Shorten(f.Text()), prefix)
	}
}

func (c *checker) images(spec tree.Field) {
	terms, family := spec.Get("amiSelectorTerms"), spec.Get("amiFamily")
	c.terms(terms, termRule{"ami-", []string{"alias", "tags", "id", "name", "ssmParameter"}, []string{"alias", "id"}})
	c.oneOf(family, families...)
	aliased := false
	for _, term := range terms.Items() {
		if alias := term.Get("alias"); alias.Present() {
			aliased = true
			c.alias(alias, family)
			if terms.Len() > 1 {
				c.failf(alias, "an alias must be the only term")
			}
		}
	}
	if terms.Len() > 0 && !aliased && !family.Present() {
		c.failf(family, "is required unless amiSelectorTerms has an alias")
	}
}

func (c *checker) alias(alias, family tree.Field) {
	var names []string
	for _, known := range families[:len(families)-1] {
		names = append(names, strings.ToLower(known))
	}
	name, version, _ := strings.Cut(alias.Text(), "@")
	switch {
	case version == "" || len(alias.Text()) > maxAlias:
		c.failf(alias, "%q is not family@version in at most %d characters, such as al2023@latest", tree.Shorten(alias.Text()), maxAlias)
	case !slices.Contains(names, name):
		c.failf(alias, "%q is not one of %s%s", name, strings.Join(names, ", "), phrase.DidYouMean(name, names))
	case strings.HasPrefix(name, "windows") && version != "latest":
		c.failf(alias, "a Windows alias must be %s@latest", name)
	case slices.Contains(families, family.Text()) && family.Text() != string(api.FamilyCustom) && !strings.EqualFold(family.Text(), name):
		c.failf(family, "%s does not go with the alias %s; remove amiFamily, or make it Custom", family.Text(), alias.Text())
	}
}

func (c *checker) tags(tags tree.Field) {
	reserved := []string{"eks:eks-cluster-name", model.LabelPool, "karpenter.sh/nodeclaim", model.LabelNodeClass}
	for key, value := range tags.Entries() {
		if key == "" {
			c.failf(value, "a tag needs a key")
		} else if slices.Contains(reserved, key) || strings.HasPrefix(key, "kubernetes.io/cluster") {
			c.failf(value, "the autoscaler sets this tag itself; remove it")
		}
	}
}

func (c *checker) devices(devices tree.Field) {
	c.atMost(devices, maxDevices)
	roots := 0
	for _, device := range devices.Items() {
		if device.Get("rootVolume").True() {
			if roots++; roots > 1 {
				c.failf(device.Get("rootVolume"), "only one device may be the root volume")
			}
		}
		ebs := device.Get("ebs")
		if ebs.Present() && !ebs.Has("volumeSize") && !ebs.Has("snapshotID") {
			c.failf(ebs.Get("volumeSize"), "is required unless there is a snapshotID")
		}
		rate := ebs.Get("volumeInitializationRate")
		if rate.Present() && ebs.Get("snapshotID").Text() == "" {
			c.failf(rate, "needs a snapshotID")
		}
		c.between(rate, 100, 300)
		c.oneOf(ebs.Get("volumeType"), "standard", "io1", "io2", "gp2", "gp3", "sc1", "st1")
		c.volumeSize(ebs.Get("volumeSize"))
	}
}

func (c *checker) volumeSize(size tree.Field) {
	unit := strings.TrimLeft(size.Text(), "0123456789")
	n, _ := strconv.Atoi(strings.TrimSuffix(size.Text(), unit))
	most := map[string]int{"Gi": 59000, "G": 64000, "Ti": 58, "T": 64}[unit]
	switch {
	case !size.Present():
	case n < 1 || n > most || size.Text()[0] == '0':
		c.failf(size, "%q is not a whole number of Gi, G, Ti or T, such as 50Gi, of at most 64T", tree.Shorten(size.Text()))
	case unit == "Ti" && n > 10 && n < most && n%10 >= 8:
		c.failf(size, "Karpenter's CRD has a gap at this size; write %dGi", n*1024)
	}
}

func (c *checker) interfaces(interfaces tree.Field) {
	c.atMost(interfaces, maxInterfaces)
	primary := false
	slots, efaCards := map[[2]int64]bool{}, map[int64]bool{}
	for _, item := range interfaces.Items() {
		c.required(item, "networkCardIndex", "deviceIndex", "interfaceType")
		c.notNegative(item.Get("networkCardIndex"))
		c.notNegative(item.Get("deviceIndex"))
		c.oneOf(item.Get("interfaceType"), string(api.InterfaceStandard), string(api.InterfaceEFAOnly))
		card, _ := item.Get("networkCardIndex").Int()
		device, _ := item.Get("deviceIndex").Int()
		efa := item.Get("interfaceType").Text() == string(api.InterfaceEFAOnly)
		if slots[[2]int64{card, device}] {
			c.failf(item, "card %d, device %d is given twice", card, device)
		} else if efa && efaCards[card] {
			c.failf(item, "card %d may have only one efa-only interface", card)
		}
		slots[[2]int64{card, device}], efaCards[card] = true, efaCards[card] || efa
		primary = primary || card == 0 && device == 0 && !efa
	}
	if interfaces.Len() > 0 && !primary {
		c.failf(interfaces, "needs a primary interface: card 0, device 0, of type interface")
	}
}

func (c *checker) instanceOptions(spec tree.Field) {
	c.oneOf(spec.Get("instanceStorePolicy"), string(api.RAID0))
	c.oneOf(spec.Get("cpuOptions", "nestedVirtualization"), "enabled", "disabled")
	c.notNegative(spec.Get("ipPrefixCount"))

	metadata := spec.Get("metadataOptions")
	c.oneOf(metadata.Get("httpEndpoint"), "enabled", "disabled")
	c.oneOf(metadata.Get("httpProtocolIPv6"), "enabled", "disabled")
	c.oneOf(metadata.Get("httpTokens"), "required", "optional")
	c.between(metadata.Get("httpPutResponseHopLimit"), 1, 64)

	tracking := spec.Get("connectionTracking")
	if tracking.Present() && tracking.Len() == 0 {
		c.failf(tracking, "sets no time-out; give one, or remove it")
	}
	c.between(tracking.Get("tcpEstablishedTimeout"), 60, 432000)
	c.between(tracking.Get("udpStreamTimeout"), 60, 180)
	c.between(tracking.Get("udpTimeout"), 30, 60)
}

func (c *checker) kubelet(kubelet tree.Field) {
	c.notNegative(kubelet.Get("maxPods"))
	c.notNegative(kubelet.Get("podsPerCore"))
	high, low := kubelet.Get("imageGCHighThresholdPercent"), kubelet.Get("imageGCLowThresholdPercent")
	c.between(high, 0, 100)
	c.between(low, 0, 100)
	highest, hasHigh := high.Int()
	if lowest, hasLow := low.Int(); hasHigh && hasLow && highest <= lowest {
		c.failf(high, "must be greater than imageGCLowThresholdPercent")
	}
	for _, key := range []string{"kubeReserved", "systemReserved"} {
		for name, amount := range kubelet.Get(key).Entries() {
			c.among(amount, name, model.ResourceCPU, model.ResourceMemory, model.ResourceStorage, "pid")
			c.amount(amount)
		}
	}
	c.eviction(kubelet)
}

func (c *checker) eviction(kubelet tree.Field) {
	signals := []string{
		"memory.available", "nodefs.available", "nodefs.inodesFree", "imagefs.available", "imagefs.inodesFree", "pid.available",
	}
	soft, grace := kubelet.Get("evictionSoft"), kubelet.Get("evictionSoftGracePeriod")
	for _, thresholds := range []tree.Field{kubelet.Get("evictionHard"), soft} {
		for signal, threshold := range thresholds.Entries() {
			c.among(threshold, signal, signals...)
			if share, isShare := strings.CutSuffix(threshold.Text(), "%"); isShare {
				c.share(threshold, share)
			} else if threshold.Text() != "" {
				c.amount(threshold)
			}
		}
	}
	for signal, threshold := range soft.Entries() {
		if !grace.Has(signal) {
			c.failf(threshold, "needs an entry in evictionSoftGracePeriod")
		}
	}
	for signal, period := range grace.Entries() {
		if _, err := time.ParseDuration(period.Text()); err != nil {
			c.failf(period, "%s", strict.NotDuration(period.Text()))
		} else if !soft.Has(signal) {
			c.failf(period, "needs an entry in evictionSoft")
		}
	}
}

func (c *checker) share(f tree.Field, text string) {
	whole, decimals, pointed := strings.Cut(text, ".")
	n, _ := strconv.ParseFloat(text, 64)
	if !digits(whole) || n > 100 || pointed && (!digits(decimals) || len(decimals) > 2) {
		c.failf(f, "%q is not a share up to 100%% with at most two decimals", tree.Shorten(f.Text()))
	}
}

func (c *checker) amount(f tree.Field) {
	if quantity, err := strict.ParseQuantity(f.Text()); err != nil {
		c.failf(f, "%s", err)
	} else if quantity.Sign() < 0 {
		c.failf(f, "%s is negative", f.Text())
	}
}

// Kubelet checks kubelet settings where an old pool has them.
func Kubelet(kubelet tree.Field) []tree.Problem {
	var c checker
	c.kubelet(kubelet)
	return c.problems
}
