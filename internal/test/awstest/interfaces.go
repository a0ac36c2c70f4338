package awstest

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
)

const interfacesKey = "LaunchTemplateData.NetworkInterface"

// Interface is a network interface that an instance was launched with.
type Interface struct {
	Card, Device int
	// Type is interface, efa or efa-only.
	Type string
}

// attach gives a new instance its template's interfaces.
func attach(i *Instance, template url.Values) *refusal {
	all := members(template, interfacesKey)
	for _, member := range all {
		has := func(field string) bool { return template.Has(member + "." + field) }
		next := Interface{
			Card: number(template, member+".NetworkCardIndex"), Device: number(template, member+".DeviceIndex"),
			Type: cmp.Or(template.Get(member+".InterfaceType"), "interface"),
		}
		switch {
		case len(all) > 1 && template.Get(member+".AssociatePublicIpAddress") == "true":
			return &refusal{"InvalidParameterCombination", "A public IP address cannot be asked for with several network interfaces."}
		case next.Type == "efa-only" && (next.Card+next.Device == 0 ||
			slices.ContainsFunc([]string{"Ipv4PrefixCount", "Ipv6PrefixCount", "Ipv6AddressCount", "PrimaryIpv6", "AssociatePublicIpAddress"}, has)):
			return &refusal{"InvalidParameterValue", "An EFA-only interface has no IP address, and cannot be the primary one."}
		case slices.ContainsFunc(i.Interfaces, func(other Interface) bool { return other.Card == next.Card && other.Device == next.Device }):
			return &refusal{"InvalidParameterValue", "Two network interfaces have the same card and device index."}
		}
		i.Interfaces = append(i.Interfaces, next)
	}
	return nil
}

func (i *Instance) interfacesXML() string {
	text := ""
	for _, n := range i.Interfaces {
		text += "<item>" + element("interfaceType", n.Type) + "<attachment>" + element("networkCardIndex", strconv.Itoa(n.Card)) +
			element("deviceIndex", strconv.Itoa(n.Device)) + "</attachment></item>"
	}
	return "<networkInterfaceSet>" + text + "</networkInterfaceSet>"
}
