package redact

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/karp-sh/karp/internal/core/model"
)

// A noun begins an alias, to say what it stands for.
type noun string

const (
	// nounValue is for a name whose kind is not known. It gives way to any other.
	nounValue       noun = "value"
	nounPool        noun = "pool"
	nounInstance    noun = "i"
	nounReservation noun = "cr"
)

// Longer numbers may be an account's or a customer's.
const maxPublicDigits = 4

// aliases first notes what a log holds, returning each string as it is. After settle it replaces them.
//
// All names and label values share one table, since any may be compared with any other: a node's name
// is its hostname label, and a claim's name is the value of its reservation taint.
type aliases struct {
	rules   map[protoreflect.FullName]rule
	settled bool

	names, keys, texts, fields, addresses, overlays map[string]string
	nouns                                           map[string]noun
	// order holds the names by first appearance, which is what their numbers give away.
	order []string
	// claimPools has the claims that were named in this log, after their pool.
	claimPools map[string]string
	// revisions has the hash that ends the name of each ReplicaSet of a Deployment. The first release's
	// settings never have the scheduler look for it.
	revisions        map[string]string
	knowsDeployments bool
	// compared has the label keys that Gt or Lt is used on, and numbers the long numbers under each key.
	compared map[string]bool
	numbers  map[string]map[string]bool
	hashes   map[uint64]uint64

	publicNames, publicKeys, publicFields map[string]bool
}

func newAliases() *aliases {
	return &aliases{
		rules: rules(),
		names: map[string]string{}, keys: map[string]string{}, texts: map[string]string{}, fields: map[string]string{}, addresses: map[string]string{},
		nouns: map[string]noun{}, claimPools: map[string]string{}, revisions: map[string]string{}, overlays: map[string]string{},
		compared: map[string]bool{}, numbers: map[string]map[string]bool{},
		hashes: map[uint64]uint64{0: 0}, publicNames: publicNames(), publicKeys: publicKeys(), publicFields: publicFields(),
	}
}

func (a *aliases) replaced() int { return len(a.names) + len(a.keys) + len(a.overlays) }

// name replaces a name or a label's value. The parts of `namespace/name` and of a provider ID are
// replaced one by one, and the noun is for the last.
func (a *aliases) name(text string, kind noun) string {
	if slash := strings.LastIndexByte(text, '/'); slash >= 0 {
		return a.name(text[:slash], nounValue) + "/" + a.name(text[slash+1:], kind)
	}
	if a.settled {
		if a.isPublic(text) {
			return text
		}
		return a.names[text]
	}
	known, seen := a.nouns[text]
	if !seen {
		a.order = append(a.order, text)
	}
	// The order of pools, instances and reservations decides things, so those nouns stick.
	if !seen || known == nounValue || kind == nounInstance || kind == nounReservation || kind == nounPool && known != nounInstance {
		a.nouns[text] = kind
	}
	return text
}

func (a *aliases) isPublic(name string) bool {
	return name == "" || a.publicNames[name] || len(name) <= maxPublicDigits && isNumber(name)
}

func isNumber(text string) bool {
	_, err := strconv.ParseInt(text, 10, 64)
	return err == nil
}

// keep leaves a string as it is, here and wherever else it is a name.
func (a *aliases) keep(text string) string {
	if !a.settled {
		a.publicNames[text] = true
	}
	return text
}

// key replaces the key of a label or taint, or the name of a resource or driver.
func (a *aliases) key(text string) string {
	if text == "" || a.publicKeys[text] {
		return text
	}
	if !a.settled {
		a.keys[text] = text
	}
	return a.keys[text]
}

// overlay has a table of its own: the names decide which overlay wins, and one may be a pool's too.
func (a *aliases) overlay(name string) string {
	if !a.settled && name != "" {
		a.overlays[name] = name
	}
	return a.overlays[name]
}

// value replaces the value of a label, given its original key.
func (a *aliases) value(key, text string) string {
	if !a.settled && isNumber(text) {
		if a.numbers[key] == nil {
			a.numbers[key] = map[string]bool{}
		}
		a.numbers[key][text] = true
	}
	if key == model.LabelPool {
		return a.name(text, nounPool)
	}
	return a.name(text, nounValue)
}

// hash replaces a hash of names or of a field's content, which could be found by guessing.
func (a *aliases) hash(n uint64) uint64 {
	if _, known := a.hashes[n]; !known {
		a.hashes[n] = uint64(len(a.hashes))
	}
	return a.hashes[n]
}

// numbered gives a string the next alias of its table.
func numbered(table map[string]string, text string, alias func(n int) string) string {
	if table[text] == "" && text != "" {
		table[text] = alias(len(table) + 1)
	}
	return table[text]
}

func (a *aliases) address(ip string) string {
	return numbered(a.addresses, ip, func(n int) string { return fmt.Sprintf("10.%d.%d.%d", n>>16, n>>8&255, n&255) })
}

func (a *aliases) settle() {
	for key := range a.compared {
		maps.Copy(a.publicNames, a.numbers[key])
	}
	// The scheduler looks for these prefixes, so keys with and without them must stay so.
	fences := []string{"karpenter.k8s.aws/", "karpenter.k8s.aws0", "readiness.k8s.io/", "readiness.k8s.io0", model.ResourceHugePagesPrefix, "hugepages."}
	aliasInOrder(a.keys, slices.Collect(maps.Keys(a.keys)), slices.AppendSeq(fences, maps.Keys(a.publicKeys)), "key")
	aliasInOrder(a.overlays, slices.Collect(maps.Keys(a.overlays)), nil, "overlay")
	for _, kind := range []noun{nounPool, nounInstance, nounReservation} {
		var private, public []string
		for _, name := range a.order {
			if a.nouns[name] == kind && a.isPublic(name) {
				public = append(public, name)
			} else if a.nouns[name] == kind {
				private = append(private, name)
			}
		}
		aliasInOrder(a.names, private, public, kind)
	}
	counts := map[noun]int{}
	for _, name := range a.order {
		a.assign(name, a.nouns[name], counts)
	}
	a.settled = true
}

// assign returns a name's alias, having given it one if it had none.
func (a *aliases) assign(name string, kind noun, counts map[noun]int) string {
	switch pool, named := a.claimPools[name]; {
	case a.isPublic(name):
		return name
	case a.names[name] != "":
	case named:
		a.names[name] = a.claimName(name, pool)
	case a.knowsDeployments && a.revisions[name] != "":
		hash := a.revisions[name]
		a.names[name] = a.assign(strings.TrimSuffix(name, "-"+hash), kind, counts) + "-" + a.assign(hash, nounValue, counts)
	default:
		counts[kind]++
		a.names[name] = fmt.Sprint(kind, "-", counts[kind])
	}
	return a.names[name]
}

// claimName is the name that the scheduler gives the claim under the pool's alias. The suffix comes
// from the epoch and the sequence number alone.
func (a *aliases) claimName(name, pool string) string {
	if !a.isPublic(pool) {
		pool = a.names[pool]
	}
	return pool + "-" + name[strings.LastIndexByte(name, '-')+1:]
}

// aliasInOrder gives the private strings aliases that sort as they do, among themselves and among
// the public ones. An alias is made of the public strings beside it, and tells no more than its rank.
func aliasInOrder(into map[string]string, private, public []string, kind noun) {
	slices.Sort(private)
	slices.Sort(public)
	width := len(strconv.Itoa(len(private)))
	for i, text := range private {
		at, found := slices.BinarySearch(public, text)
		if found {
			into[text] = text
			continue
		}
		low, high := "", "\xff"
		if at > 0 {
			low = public[at-1]
		}
		if at < len(public) {
			high = public[at]
		}
		into[text] = fmt.Sprintf("%s%0*d", stemBetween(low, high, string(kind)+"-"), width, i+1)
	}
}

// stemBetween returns a short string that ends in word and, whatever follows it, sorts between two others.
func stemBetween(low, high, word string) string {
	fits := func(stem string) bool { return low < stem && stem < high && !strings.HasPrefix(high, stem) }
	for n := range len(low) + 1 {
		if fits(low[:n] + word) {
			return low[:n] + word
		}
		for _, letter := range "abcdefghijklmnopqrstuvwxyz0123456789" {
			if stem := low[:n] + string(letter) + "-" + word; fits(stem) {
				return stem
			}
		}
	}
	return low + "-" + word // No character of a name sorts before the dash.
}
