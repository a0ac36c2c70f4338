package parity

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/mail"
	"net/textproto"
	"regexp"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

// Boot is what user data means to a node. It is read as the images' own manuals say, and with none of karp's code.
type Boot struct {
	Labels map[string]string
	Taints []corev1.Taint

	settings Facts
}

// ReadUserData takes MIME parts, Bottlerocket's TOML, PowerShell, or else any text as it is.
func ReadUserData(text string) (*Boot, error) {
	b := &Boot{Labels: map[string]string{}, settings: Facts{}}
	var document map[string]any // TOML has no raw value to decode into.
	if message, err := mail.ReadMessage(strings.NewReader(text)); err == nil && strings.HasPrefix(message.Header.Get("Content-Type"), "multipart/") {
		return b, b.readParts(message)
	}
	if script, opened := strings.CutPrefix(text, "<powershell>"); opened {
		if script, closed := strings.CutSuffix(strings.TrimSpace(script), "</powershell>"); closed {
			return b, b.readPowerShell(script)
		}
	}
	if toml.Unmarshal([]byte(text), &document) == nil && document["settings"] != nil {
		asJSON, err := json.Marshal(document)
		return b, errors.Join(err, b.readBottlerocket(asJSON))
	}
	if text != "" {
		b.settings["text"] = text
	}
	return b, nil
}

func (b *Boot) facts() Facts {
	f := Facts{}
	for path, value := range b.settings {
		// The kubelet reads 90s and 1m30s alike.
		if period, err := time.ParseDuration(value); err == nil && softGracePeriod.MatchString(path) {
			value = period.String()
		}
		f[path] = value
	}
	f.addAll("labels.", b.Labels)
	addTaints(f, "taints.", b.Taints)
	return f
}

var softGracePeriod = regexp.MustCompile(`evictionSoftGracePeriod|eviction-soft-grace-period`)

// addTaints shows a taint that is there twice, for which the API server would refuse the Node.
func addTaints(f Facts, prefix string, taints []corev1.Taint) {
	values := map[string][]string{}
	for _, taint := range taints {
		path := prefix + taint.Key + ":" + string(taint.Effect)
		values[path] = append(values[path], taint.Value)
		f[path] = set(values[path])
	}
}

func (b *Boot) readParts(message *mail.Message) error {
	_, parameters, err := mime.ParseMediaType(message.Header.Get("Content-Type"))
	if err != nil {
		return err
	}
	parts := multipart.NewReader(message.Body, parameters["boundary"])
	for n := 1; ; n++ {
		part, err := parts.NextPart()
		if err == io.EOF { // A wrapped EOF means that the document was cut short.
			return nil
		} else if err != nil {
			return err
		}
		if err := b.readPart(fmt.Sprintf("parts.%d.", n), part.Header, part); err != nil {
			return fmt.Errorf("part %d: %w", n, err)
		}
	}
}

func (b *Boot) readPart(prefix string, header textproto.MIMEHeader, body io.Reader) error {
	if strings.EqualFold(header.Get("Content-Transfer-Encoding"), "base64") {
		body = base64.NewDecoder(base64.StdEncoding, body)
	}
	text, readErr := io.ReadAll(body)
	kind, parameters, err := mime.ParseMediaType(header.Get("Content-Type"))
	if err := errors.Join(readErr, err); err != nil {
		return err
	}
	b.settings[prefix+"type"] = kind
	b.settings.addAll(prefix, parameters)
	for name := range header {
		if name != "Content-Type" && name != "Content-Transfer-Encoding" {
			b.settings[prefix+name] = header.Get(name)
		}
	}
	if kind == "application/node.eks.aws" {
		return b.readNodeConfig(text)
	}
	rest, err := b.readBootstrapCall(string(text))
	b.settings[prefix+"text"] = strings.TrimRight(rest, "\n")
	return err
}

// readNodeConfig lays one over those before it, as nodeadm does: flags add up, and other lists replace.
func (b *Boot) readNodeConfig(text []byte) error {
	var config struct {
		Spec struct {
			Kubelet struct {
				Flags  []string
				Config struct{ RegisterWithTaints []corev1.Taint }
			}
		}
	}
	asJSON, err := yaml.YAMLToJSON(text)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(asJSON, &config); err != nil {
		return err
	}
	b.settings.addJSON("nodeadm", asJSON)
	delete(b.settings, "nodeadm.spec.kubelet.flags")
	delete(b.settings, "nodeadm.spec.kubelet.config.registerWithTaints")
	if taints := config.Spec.Kubelet.Config.RegisterWithTaints; taints != nil {
		b.Taints = taints
	}
	return b.readKubeletFlags(strings.Join(config.Spec.Kubelet.Flags, " "))
}

func (b *Boot) readBottlerocket(document json.RawMessage) error {
	var config struct {
		Settings struct {
			Kubernetes struct {
				Labels map[string]string   `json:"node-labels"`
				Taints map[string][]string `json:"node-taints"`
			}
		}
	}
	config.Settings.Kubernetes.Labels = b.Labels
	if err := json.Unmarshal(document, &config); err != nil {
		return err
	}
	b.settings.addJSON("toml", document)
	b.settings.take("toml.settings.kubernetes.node-labels.")
	b.settings.take("toml.settings.kubernetes.node-taints.")
	for key, taints := range config.Settings.Kubernetes.Taints {
		for _, taint := range taints {
			b.addTaint(key + "=" + taint)
		}
	}
	return nil
}

// addTaint reads key=value:effect, or key:effect.
func (b *Boot) addTaint(text string) {
	pair, effect, _ := strings.Cut(text, ":")
	key, value, _ := strings.Cut(pair, "=")
	b.Taints = append(b.Taints, corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)})
}
