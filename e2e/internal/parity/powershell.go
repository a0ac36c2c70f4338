package parity

import (
	"fmt"
	"regexp"
	"strings"
)

var (
	// windowsCall matches a call of the image's script, by its path or through a variable that has just been given the path.
	windowsCall = regexp.MustCompile(`(?m)^(?:& |\[string\]\$\w+ = )"\$env:ProgramFiles\\Amazon\\EKS\\Start-EKSBootstrap\.ps1"(?:\n& \$\w+)?(.*)$`)
	parameter   = regexp.MustCompile(`^ +(-\w+) '((?:[^']|'')*)'`)
)

// readPowerShell takes what is between the tags.
func (b *Boot) readPowerShell(script string) error {
	call := windowsCall.FindStringSubmatch(script)
	if call == nil {
		b.settings["powershell.text"] = script
		return nil
	}
	b.settings["powershell.text"] = strings.TrimSpace(strings.Replace(script, call[0], "Start-EKSBootstrap.ps1", 1))
	for rest := call[1]; rest != ""; {
		match := parameter.FindStringSubmatch(rest)
		if match == nil {
			return fmt.Errorf("%.60q is not a parameter with a literal value", rest)
		}
		rest = rest[len(match[0]):]
		if value := strings.ReplaceAll(match[2], "''", "'"); match[1] != "-KubeletExtraArgs" {
			b.settings["powershell."+match[1]] = value
		} else if err := b.readKubeletFlags(value); err != nil {
			return err
		}
	}
	return nil
}
