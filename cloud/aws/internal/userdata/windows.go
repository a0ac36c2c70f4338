package userdata

import (
	"errors"
	"regexp"
	"strings"
)

var (
	// EC2Launch looks for these tags anywhere, in quotes too.
	scriptTag = regexp.MustCompile(`(?i)</?powershell>`)
	wrapped   = regexp.MustCompile(`(?is)^\s*<powershell>(.*)</powershell>\s*$`)
	// PowerShell ends a literal at a typographic quote as well.
	singleQuote = regexp.MustCompile(`['\x{2018}-\x{201b}]`)
)

// forWindows writes one PowerShell script, since an instance runs no more: the user's lines, then a call of the image's own script.
func (j *joining) forWindows() (string, error) {
	if j.cluster.IPv6() {
		return "", errors.New("EKS has no Windows nodes for an IPv6 cluster")
	}
	own := strings.TrimPrefix(j.own, "\ufeff")
	if match := wrapped.FindStringSubmatch(own); match != nil {
		own = match[1]
	}
	if scriptTag.MatchString(own) {
		return "", errors.New("userData has a <powershell> tag that would end the script before the node joins: give the script alone")
	}
	if own != "" {
		own += "\n"
	}
	if j.raid {
		j.warnings = append(j.warnings, "instanceStorePolicy has no effect on Windows, so pods' storage is on the root volume")
	}
	call := `& "$env:ProgramFiles\Amazon\EKS\Start-EKSBootstrap.ps1"`
	option := func(name, value string) {
		if value != "" {
			call += " " + name + " '" + singleQuote.ReplaceAllString(value, "$0$0") + "'"
		}
	}
	option("-EKSClusterName", j.cluster.Name)
	option("-APIServerEndpoint", j.cluster.Endpoint)
	option("-Base64ClusterCA", j.cluster.CA)
	// Without it the script guesses one of EKS's two default ranges.
	option("-ServiceCIDR", j.cluster.ServiceCIDR)
	if len(j.kubelet.ClusterDNS) > 0 {
		option("-DNSClusterIP", j.kubelet.ClusterDNS[0])
	}
	option("-KubeletExtraArgs", quoteLists(j.kubeletFlags()))
	if scriptTag.MatchString(call) {
		return "", errors.New("the cluster's name or endpoint has a <powershell> tag in it")
	}
	return "<powershell>\n" + own + call + "\n</powershell>\n", nil
}

// quoteLists joins flags for the command line of the kubelet's service. No value has a quote of its own.
func quoteLists(flags []string) string {
	for i, flag := range flags {
		if name, value, _ := strings.Cut(flag, "="); strings.ContainsAny(value, "=<:") {
			flags[i] = name + `="` + value + `"`
		}
	}
	return strings.Join(flags, " ")
}
