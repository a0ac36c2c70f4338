package strict

import (
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/karp-sh/karp/internal/manifest/internal/tree"
)

// scalar fills a value that has no parts, or reports a node of the wrong kind.
func (d *decoder) scalar(node *yaml.Node, into reflect.Value, s *shape) {
	if d.placeholder(node) {
		return
	}
	var err error
	switch {
	case s.form == formYAML:
		err = into.Addr().Interface().(yaml.Unmarshaler).UnmarshalYAML(tree.Clone(node))
	case s.form == formJSON:
		err = setFromJSON(node, into)
	case node.Kind != yaml.ScalarNode:
		err = mismatch(node, s)
	case s.form == formString:
		into.SetString(node.Value)
		if d.Object && !isString(node) {
			err = notString(node, into.Type())
		}
	default:
		err = setScalar(node, into, s)
	}
	if err != nil {
		d.report(node, "", err.Error())
	}
}

func notString(node *yaml.Node, wanted reflect.Type) error {
	// Quotes would not mend a duration that is kept as text.
	if wanted.Name() == "Duration" {
		return errors.New(NotDuration(node.Value))
	}
	return fmt.Errorf("wants a string, and YAML reads %s as %s; quote it: %q", tree.Shorten(node.Value), nounOf(node), tree.Shorten(node.Value))
}

func isString(node *yaml.Node) bool {
	_, boolean := tree.Bool(node)
	return !boolean && !isNumber(node)
}

func isNumber(node *yaml.Node) bool { return node.Tag == tree.TagInt || node.Tag == tree.TagFloat }

func setScalar(node *yaml.Node, into reflect.Value, s *shape) error {
	switch s.form {
	case formBool:
		value, ok := tree.Bool(node)
		if !ok {
			return mismatch(node, s)
		}
		into.SetBool(value)
	case formInt, formUint:
		return setInteger(node, into, s)
	case formFloat:
		value, err := strconv.ParseFloat(node.Value, 64)
		if err != nil || !isNumber(node) || math.IsInf(value, 0) {
			return mismatch(node, s)
		}
		into.SetFloat(value)
	case formDuration:
		value, err := time.ParseDuration(node.Value)
		if err != nil {
			return errors.New(NotDuration(node.Value))
		}
		into.SetInt(int64(value))
	case formQuantity:
		value, err := ParseQuantity(numberText(node))
		*into.Addr().Interface().(*resource.Quantity) = value
		return err
	case formText:
		return into.Addr().Interface().(encoding.TextUnmarshaler).UnmarshalText([]byte(node.Value))
	default:
		return mismatch(node, s)
	}
	return nil
}

// numberText writes a YAML number, such as 0x10 or 1_000, as JSON would. Other text stays as it is.
func numberText(node *yaml.Node) string {
	if !isNumber(node) {
		return node.Value
	}
	text := strings.ReplaceAll(node.Value, "_", "")
	if n, err := strconv.ParseInt(text, 0, 64); err == nil {
		return strconv.FormatInt(n, 10)
	}
	if n, err := strconv.ParseFloat(text, 64); err == nil && math.Abs(n) < 1e21 && math.Abs(n) > 1e-21 || err == nil && n == 0 {
		return strconv.FormatFloat(n, 'f', -1, 64)
	}
	return text
}

func setInteger(node *yaml.Node, into reflect.Value, s *shape) error {
	if !isNumber(node) {
		return mismatch(node, s)
	}
	var err error
	if s.form == formInt {
		var n int64
		if n, err = strconv.ParseInt(numberText(node), 10, into.Type().Bits()); err == nil {
			into.SetInt(n)
		}
	} else if n, uintErr := strconv.ParseUint(node.Value, 0, into.Type().Bits()); uintErr == nil {
		into.SetUint(n)
	} else {
		err = uintErr
	}
	switch {
	case errors.Is(err, strconv.ErrRange):
		return fmt.Errorf("%s is past the limit of a %d-bit number", tree.Shorten(node.Value), into.Type().Bits())
	case err != nil:
		return mismatch(node, s)
	}
	return nil
}

func setFromJSON(node *yaml.Node, into reflect.Value) error {
	var text []byte
	var err error
	switch {
	case node.Kind != yaml.ScalarNode:
		var value any
		if err = node.Decode(&value); err == nil {
			text, err = json.Marshal(value)
		}
	case isNumber(node) || node.Tag == tree.TagBool:
		text = []byte(strings.ToLower(numberText(node)))
	default:
		text, err = json.Marshal(node.Value)
	}
	if err == nil {
		err = into.Addr().Interface().(json.Unmarshaler).UnmarshalJSON(text)
	}
	switch name := into.Type().Name(); {
	case err == nil:
		return nil
	case strings.HasSuffix(name, "Duration"):
		return errors.New(NotDuration(node.Value))
	case name == "IntOrString":
		return fmt.Errorf("wants a whole number or a string, not %s", describe(node))
	case strings.HasSuffix(name, "Time"):
		return fmt.Errorf("wants a time such as 2025-01-31T12:00:00Z, not %s", describe(node))
	default:
		return errors.New(tree.Shorten(err.Error()))
	}
}

// NotDuration is the message for text that should have been a duration.
func NotDuration(text string) string {
	message := fmt.Sprintf("%q is not a duration such as 30s, 10m or 1h30m", tree.Shorten(text))
	number := strings.TrimRight(text, " abcdefghijklmnopqrstuvwxyz")
	n, err := strconv.ParseUint(number, 10, 24)
	switch unit := strings.TrimSpace(text[len(number):]); {
	case strings.EqualFold(text, "never"):
		return message + `; where it is allowed, the word is "Never"`
	case err != nil:
		return message
	case unit == "":
		return fmt.Sprintf("%s; add a unit: %ds", message, n)
	case unit[0] == 'd':
		return fmt.Sprintf("%s; there is no unit for days: write %dh", message, n*24)
	case unit[0] == 'w':
		return fmt.Sprintf("%s; there is no unit for weeks: write %dh", message, n*24*7)
	default:
		return message
	}
}

// ParseQuantity reads an amount of a resource. It refuses what would take the library minutes.
func ParseQuantity(text string) (resource.Quantity, error) {
	const maxLength, maxExponent = 64, 30
	text = strings.TrimSpace(text)
	outsize := len(text) > maxLength
	if i := strings.IndexAny(text, "eE"); i >= 0 {
		exponent, err := strconv.Atoi(text[i+1:])
		outsize = outsize || errors.Is(err, strconv.ErrRange) || exponent > maxExponent || exponent < -maxExponent
	}
	if outsize {
		return resource.Quantity{}, fmt.Errorf("%q is past the limit of a quantity", tree.Shorten(text))
	}
	quantity, err := resource.ParseQuantity(text)
	if err != nil {
		return resource.Quantity{}, fmt.Errorf("%q is not a quantity such as 500m, 2 or 4Gi%s", text, quantityHint(text))
	}
	return quantity, nil
}

func quantityHint(text string) string {
	text = strings.NewReplacer(" ", "", ",", ".").Replace(text)
	unit := strings.TrimLeft(text, "0123456789.")
	if unit == "" || unit == text || !strings.ContainsAny(unit[:1], "kKmMgGtT") {
		return ""
	}
	return fmt.Sprintf("; did you mean %s%si?", strings.TrimSuffix(text, unit), strings.ToUpper(unit[:1]))
}

func mismatch(node *yaml.Node, s *shape) error {
	wanted := map[form]string{
		formStruct: "a mapping", formMap: "a mapping", formList: "a list", formString: "a string", formText: "a string",
		formBool: "true or false", formInt: "a whole number", formUint: "a whole number that is not negative",
		formFloat: "a number", formDuration: "a duration", formQuantity: "a quantity",
	}[s.form]
	unquoted := yaml.Node{Kind: yaml.ScalarNode, Value: node.Value}
	_, boolean := tree.Bool(&unquoted)
	_, numberErr := strconv.ParseFloat(node.Value, 64)
	fix := ""
	switch {
	case s.form == formList:
		fix = `; begin each item with "- ", or put brackets round them`
	case (s.form == formStruct || s.form == formMap) && node.Kind == yaml.SequenceNode:
		fix = "; remove the dashes"
	case (s.form == formStruct || s.form == formMap) && strings.ContainsAny(node.Value, ":="):
		fix = `; write "key: value", with a space after the colon`
	case node.Style != 0 && (s.form == formBool && boolean || s.form >= formInt && s.form <= formFloat && numberErr == nil):
		fix = "; remove the quotes"
	}
	return fmt.Errorf("wants %s, not %s%s", wanted, describe(node), fix)
}

func nounOf(node *yaml.Node) string {
	switch _, boolean := tree.Bool(node); {
	case boolean:
		return "a boolean"
	case isNumber(node):
		return "a number"
	case node.Kind == yaml.MappingNode:
		return "a mapping"
	case node.Kind == yaml.SequenceNode:
		return "a list"
	default:
		return "a string"
	}
}

func describe(node *yaml.Node) string {
	if node.Kind != yaml.ScalarNode {
		return nounOf(node)
	}
	return fmt.Sprintf("%s (%q)", nounOf(node), tree.Shorten(node.Value))
}
