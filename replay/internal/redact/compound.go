package redact

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/karp-sh/karp/internal/core/model"
	pb "github.com/karp-sh/karp/proto"
)

// The rules of this file are for strings that have names inside them.

// text replaces free text whole, since any word of it may be a name. The stock phrases that it held are listed.
func (a *aliases) text(text string) string {
	if text == reducerText {
		return text
	}
	return numbered(a.texts, text, func(n int) string {
		var found []string
		for _, phrase := range stockPhrases() {
			if strings.Contains(text, phrase) {
				found = append(found, phrase)
			}
		}
		if len(found) == 0 {
			return fmt.Sprint("redacted text ", n)
		}
		return fmt.Sprintf("redacted text %d (%s)", n, strings.Join(found, ", "))
	})
}

// warningName keeps the names that karp gives its warnings.
func (a *aliases) warningName(name string) string {
	if slices.Contains(model.Warnings(), model.Warning(name)) {
		return name
	}
	return a.name(name, nounValue)
}

var pathPart = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[^.:\[\]]+`) })

// path keeps the parts of a field's path that the API has. A dropped key can be anything.
func (a *aliases) path(text string) string {
	return pathPart().ReplaceAllStringFunc(text, func(part string) string {
		if a.publicFields[strings.ToLower(part)] || len(part) <= maxPublicDigits && isNumber(part) {
			return part
		}
		return numbered(a.fields, part, func(n int) string { return fmt.Sprint("field-", n) })
	})
}

var cronLine = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)^(@(annually|yearly|monthly|weekly|daily|midnight|hourly)|` +
		`((\d\d?)?[-*/,? ]|sun|mon|tue|wed|thu|fri|sat|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)+\d?\d?)$`)
})

func (a *aliases) schedule(text string) string {
	if cronLine().MatchString(text) {
		return text
	}
	return a.text(text)
}

// owner replaces `Kind namespace/name`.
func (a *aliases) owner(text string) string {
	kind, name, found := strings.Cut(text, " ")
	if !found {
		return a.name(text, nounValue)
	}
	return a.name(kind, "word") + " " + a.name(name, nounValue)
}

// list replaces `a, b`.
func (a *aliases) list(text string) string {
	names := strings.Split(text, ", ")
	for i, name := range names {
		names[i] = a.name(name, nounValue)
	}
	return strings.Join(names, ", ")
}

// taint replaces `key=value:effect`.
func (a *aliases) taint(text string) string {
	rest, effect, found := strings.Cut(text, ":")
	if !found {
		return a.key(text)
	}
	key, value, valued := strings.Cut(rest, "=")
	if key = a.key(key); valued {
		key += "=" + a.name(value, nounValue)
	}
	return key + ":" + a.name(effect, "word")
}

// requirement replaces `In [a, b]`, or a single word.
func (a *aliases) requirement(text string) string {
	operator, values, listed := strings.Cut(text, " [")
	if operator = a.name(operator, "word"); !listed {
		return operator
	}
	return operator + " [" + a.list(strings.TrimSuffix(values, "]")) + "]"
}

// keyedRequirement replaces `key In [a, b]`.
func (a *aliases) keyedRequirement(text string) string {
	key, requirement, found := strings.Cut(text, " ")
	if !found {
		return a.key(text)
	}
	return a.key(key) + " " + a.requirement(requirement)
}

// resource replaces a resource's name, or `volumes of DRIVER`.
func (a *aliases) resource(text string) string {
	const volumes = "volumes of "
	if driver, found := strings.CutPrefix(text, volumes); found {
		return volumes + a.key(driver)
	}
	return a.key(text)
}

// typeAndResource replaces `type resource`, whose resource may be absent.
func (a *aliases) typeAndResource(text string) string {
	instanceType, resource, _ := strings.Cut(text, " ")
	return strings.TrimSpace(a.name(instanceType, nounValue) + " " + a.key(resource))
}

// port replaces `ip:port/protocol`, whose address may be absent.
func (a *aliases) port(text string) string {
	var address string
	if colon := strings.LastIndexByte(text, ':'); colon >= 0 {
		address, text = a.address(text[:colon])+":", text[colon+1:]
	}
	if number, protocol, found := strings.Cut(text, "/"); found && isNumber(number) {
		return address + number + "/" + a.name(protocol, "word")
	}
	return address + a.name(text, nounValue)
}

func (a *aliases) classOrPath(text string) string {
	if text == "spec.template.spec.requirements" {
		return text
	}
	return a.name(text, nounValue)
}

// operation keeps the form of a call about a node class.
func (a *aliases) operation(text string) string {
	const prefix = "node class "
	if class, found := strings.CutPrefix(text, prefix); found {
		return prefix + a.name(class, "class")
	}
	return a.name(text, "word")
}

// warning replaces what state.WarningKey gives.
func (a *aliases) warning(text string) string {
	name, subject, _ := strings.Cut(text, " ")
	code, known := pb.Reason_Code_value[name]
	if !known {
		return a.text(text)
	}
	replace, _ := reasonRules(pb.Reason_Code(code))
	return name + " " + replace(a, subject)
}

// reasonRules gives the rules for a reason's subject and detail. Most hold one name.
func reasonRules(code pb.Reason_Code) (subject, detail rule) {
	name, key, text := named(nounValue), (*aliases).key, (*aliases).text
	switch code {
	case pb.Reason_CODE_POOL_NOT_READY:
		return (*aliases).classOrPath, name
	case pb.Reason_CODE_POOL_REQUIREMENT, pb.Reason_CODE_MIN_VALUES, pb.Reason_CODE_TOO_FEW_SPOT_TYPES, pb.Reason_CODE_REQUIREMENT_DRIFT,
		pb.Reason_CODE_SPREAD, pb.Reason_CODE_AFFINITY, pb.Reason_CODE_ANTI_AFFINITY:
		return key, name
	case pb.Reason_CODE_NODE_SELECTOR, pb.Reason_CODE_PREFERENCE, pb.Reason_CODE_PREFERENCE_DROPPED:
		return key, (*aliases).requirement
	case pb.Reason_CODE_TAINT, pb.Reason_CODE_TAINT_REMAINS, pb.Reason_CODE_UNDECLARED_TAINT:
		return (*aliases).taint, name
	case pb.Reason_CODE_VOLUME_TOPOLOGY:
		return name, (*aliases).keyedRequirement
	case pb.Reason_CODE_TOO_SMALL, pb.Reason_CODE_POOL_LIMIT, pb.Reason_CODE_CLUSTER_LIMIT, pb.Reason_CODE_NODE_SIZE_CAP, pb.Reason_CODE_RESOURCE_MISSING,
		pb.Reason_CODE_MIN_SIZE, pb.Reason_CODE_RESOURCE_UNDECLARED:
		return (*aliases).resource, name
	case pb.Reason_CODE_SMALLER_THAN_LISTED, pb.Reason_CODE_LARGER_THAN_LISTED, pb.Reason_CODE_CAPACITY_SHORT:
		return name, key
	case pb.Reason_CODE_HOST_PORT:
		return (*aliases).port, name
	case pb.Reason_CODE_GUARD_BARRED_TYPE, pb.Reason_CODE_GUARD_BACK_OFF, pb.Reason_CODE_LAST_REPLICA, pb.Reason_CODE_AWAITS_SUCCESSOR:
		return name, (*aliases).owner
	case pb.Reason_CODE_GUARD_HOLD, pb.Reason_CODE_PODS_HAVE_NO_PLACE, pb.Reason_CODE_PODS_CHANGED, pb.Reason_CODE_PODS_WOULD_STRAND,
		pb.Reason_CODE_ROLL_HALTED, pb.Reason_CODE_DAEMON_WAITS, pb.Reason_CODE_PARTNER_WAITS, pb.Reason_CODE_ROOM_WOULD_BE_TAKEN:
		return (*aliases).owner, (*aliases).owner
	case pb.Reason_CODE_UNSUPPORTED_POD, pb.Reason_CODE_POOL_DRIFT, pb.Reason_CODE_CLASS_DRIFT,
		pb.Reason_CODE_DROPPED_KEY, pb.Reason_CODE_UNSUPPORTED_FIELD, pb.Reason_CODE_INVALID_FIELD, pb.Reason_CODE_SUSPECT_FIELD:
		return (*aliases).path, text
	case pb.Reason_CODE_IMAGE_DRIFT, pb.Reason_CODE_SUBNET_DRIFT, pb.Reason_CODE_SECURITY_GROUP_DRIFT:
		return (*aliases).list, (*aliases).list
	case pb.Reason_CODE_QUARANTINED, pb.Reason_CODE_CALL_FAILED, pb.Reason_CODE_BUFFER_UNRESOLVED:
		return name, text
	case pb.Reason_CODE_OVERLAY_PRICE, pb.Reason_CODE_OVERLAY_CAPACITY:
		return (*aliases).overlay, key
	case pb.Reason_CODE_OVERLAY_CONFLICT:
		return (*aliases).overlay, (*aliases).typeAndResource
	case pb.Reason_CODE_CLOUD_FAILING, pb.Reason_CODE_KIND_UNWATCHED:
		return (*aliases).operation, text
	default:
		return name, name
	}
}
