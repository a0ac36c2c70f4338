package settings

import (
	"fmt"

	"github.com/spf13/pflag"
	"google.golang.org/protobuf/proto"

	pb "github.com/karp-sh/karp/proto"
)

// Env looks up an environment variable, as os.LookupEnv does. A nil Env has none.
type Env func(name string) (string, bool)

// Flags holds the text of a command's flags for the settings that change decisions.
type Flags struct {
	byName map[string]*flagText
}

// flagText keeps what was typed, so that it can be applied over other sources.
type flagText struct {
	typeName, initial string
	given             []string
}

func (f *flagText) String() string { return f.initial }
func (f *flagText) Type() string   { return f.typeName }
func (f *flagText) Set(text string) error {
	f.given = append(f.given, text)
	return nil
}

// Bind adds a flag for each setting that changes decisions.
func Bind(set *pflag.FlagSet) *Flags {
	flags := &Flags{byName: map[string]*flagText{}}
	flags.add(set, decisionOptions(Default()), false)
	return flags
}

// BindGates adds only the flag feature-gates. Settings then reads no other variable.
func BindGates(set *pflag.FlagSet) *Flags {
	flags := &Flags{byName: map[string]*flagText{}}
	flags.add(set, []option{gatesOption(Default())}, false)
	return flags
}

func (f *Flags) add(set *pflag.FlagSet, options []option, hidden bool) {
	for _, o := range options {
		f.byName[o.name] = &flagText{typeName: o.value.typeName, initial: o.value.get()}
		flag := set.VarPF(f.byName[o.name], o.name, "", o.usage)
		flag.Hidden = hidden
		if o.value.typeName == "bool" {
			flag.NoOptDefVal = "true"
		}
	}
}

// Settings returns a copy of base with the variables applied, and then the flags.
func (f *Flags) Settings(base *pb.Settings, env Env) (*pb.Settings, error) {
	s := proto.CloneOf(base)
	if err := f.apply(decisionOptions(s), env); err != nil {
		return nil, err
	}
	return s, nil
}

// apply sets each option from its flag or, without one, from its variable. An empty variable counts as unset.
func (f *Flags) apply(options []option, env Env) error {
	for _, o := range options {
		flag, bound := f.byName[o.name]
		if !bound {
			continue
		}
		source, texts := "--"+o.name, flag.given
		if len(texts) == 0 && env != nil {
			if text, _ := env(o.variable()); text != "" {
				source, texts = o.variable(), []string{text}
			}
		}
		for _, text := range texts {
			if err := o.value.set(text); err != nil {
				return fmt.Errorf("%s: %w", source, err)
			}
		}
	}
	return nil
}

// RunFlags holds the text of the controller's flags.
type RunFlags struct{ flags *Flags }

// BindRun adds a flag for each setting and each option of the controller. Those that only
// Karpenter has are accepted, and left out of the help.
func BindRun(set *pflag.FlagSet) *RunFlags {
	flags, defaults := Bind(set), defaultRun()
	flags.add(set, processOptions(defaults), false)
	flags.add(set, foreignOptions(defaults), true)
	return &RunFlags{flags}
}

// Load returns the defaults with the variables applied, and then the flags.
func (f *RunFlags) Load(env Env) (*Run, error) {
	r := defaultRun()
	for _, options := range [][]option{decisionOptions(r.Settings), processOptions(r), foreignOptions(r)} {
		if err := f.flags.apply(options, env); err != nil {
			return nil, err
		}
	}
	return r, nil
}
