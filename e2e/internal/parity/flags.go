package parity

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// bootstrapCall matches a call of AL2's script, with the lines that continue it.
var bootstrapCall = regexp.MustCompile(`(?m)^/etc/eks/bootstrap\.sh (?:\\\n|.)*`)

// readBootstrapCall returns the script with the call's arguments left out.
func (b *Boot) readBootstrapCall(script string) (string, error) {
	call := bootstrapCall.FindString(script)
	if call == "" {
		return script, nil
	}
	words, err := shellWords(call)
	if err != nil {
		return "", err
	}
	if len(words)%2 != 0 {
		return "", errors.New("bootstrap.sh takes a cluster's name, and then options that have a value each")
	}
	b.settings["bootstrap.cluster"] = words[1]
	for option := range slices.Chunk(words[2:], 2) {
		if option[0] != "--kubelet-extra-args" {
			b.settings["bootstrap."+option[0]] = option[1]
		} else if err := b.readKubeletFlags(option[1]); err != nil {
			return "", err
		}
	}
	return strings.Replace(script, call, words[0], 1), nil
}

// readKubeletFlags takes the text that systemd splits into the kubelet's arguments.
func (b *Boot) readKubeletFlags(line string) error {
	words, err := shellWords(line)
	for _, word := range words {
		name, value, _ := strings.Cut(word, "=")
		for item := range strings.SplitSeq(value, ",") {
			at := strings.IndexAny(item, "=<")
			switch {
			case name == "--register-with-taints":
				b.addTaint(item)
			case at < 0:
				b.settings["kubelet."+name] = value
			case name == "--node-labels":
				b.Labels[item[:at]] = item[at+1:]
			default:
				// An eviction threshold keeps its sign, without which the kubelet refuses it.
				b.settings["kubelet."+name+"."+item[:at]] = strings.TrimPrefix(item[at:], "=")
			}
		}
	}
	return err
}

// shellWords splits a command as a shell does. It expands nothing.
func shellWords(line string) ([]string, error) {
	var words []string
	var word strings.Builder
	var quote rune
	begun, escaped := false, false
	for _, r := range line + " " {
		switch {
		case escaped && r == '\n':
			escaped = false
		case escaped:
			escaped, begun = false, true
			word.WriteRune(r)
		case r == '\\' && quote != '\'':
			escaped = true
		case quote != 0 && r == quote:
			quote = 0
		case quote == 0 && (r == '\'' || r == '"'):
			quote, begun = r, true
		case quote != 0 || !strings.ContainsRune(" \t\n", r):
			begun = true
			word.WriteRune(r)
		case begun:
			words, begun = append(words, word.String()), false
			word.Reset()
		}
	}
	if begun {
		return nil, fmt.Errorf("%.60q does not end", word.String())
	}
	return words, nil
}
