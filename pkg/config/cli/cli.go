// Package cli reads settings from the command line, the environment and --config, in
// that order of precedence. It is apart from package config so that the library links no kong.
package cli

import (
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"

	"github.com/alecthomas/kong"

	"github.com/vacancy/vacancy/pkg/config"
	"github.com/vacancy/vacancy/pkg/cure"
)

// ConfigFlag lets a command take its flags from a file.
type ConfigFlag struct {
	Config string `placeholder:"FILE" help:"A TOML file of settings and namespaces. A flag beats a variable, and a variable beats the file."`
}

// ServeFlags are all that a file can set.
type ServeFlags struct {
	ConfigFlag
	Tables        TableFlags `embed:"" group:"Table"`
	config.Policy `group:"Policy"`
	config.Settings
}

// mostNeeded are the flags that --help shows first, outside their groups.
var mostNeeded = []string{
	"database-url", "table", "column", "config", "listen", "api-token", "max-staleness", "data-dir", "roles", "nats-url",
}

func showMostNeededFirst(parser *kong.Kong) error {
	for _, command := range parser.Model.Children {
		for _, name := range slices.Backward(mostNeeded) {
			if at := slices.IndexFunc(command.Flags, func(f *kong.Flag) bool { return f.Name == name }); at >= 0 {
				flag := command.Flags[at]
				flag.Group = nil
				command.Flags = slices.Insert(slices.Delete(command.Flags, at, at+1), 0, flag)
			}
		}
	}
	return nil
}

// Input is one run of a command, with all that it was told.
type Input struct {
	*kong.Context
	File    *config.File // empty without --config
	fileErr error
}

// NewParser returns the parser of a struct of commands.
func NewParser(commands any, options ...kong.Option) (*kong.Kong, error) {
	return kong.New(commands, append(options, kong.DefaultEnvars("VACANCY"), kong.PostBuild(showMostNeededFirst))...)
}

// Parse reads args, the environment and any file into parser's commands.
func Parse(parser *kong.Kong, args []string) (*Input, error) {
	if err := tidyEnvironment(parser); err != nil {
		return nil, err
	}
	in := &Input{}
	if err := kong.Resolvers(kong.ResolverFunc(in.resolve)).Apply(parser); err != nil {
		return nil, err
	}
	_, err := parser.Parse(args)
	if in.fileErr != nil {
		return nil, in.fileErr // as it is, since kong blames it on some flag
	}
	if err != nil {
		return nil, cure.With(err, "add --help to see the commands and their flags")
	}
	return in, nil
}

// flag returns nil if the command has no such flag.
func (in *Input) flag(name string) *kong.Flag {
	for _, flag := range in.Flags() {
		if flag.Name == name {
			return flag
		}
	}
	return nil
}

// overrides reports whether the command line or a variable sets one of the command's flags.
func (in *Input) overrides(name string) bool {
	flag := in.flag(name)
	typed := slices.ContainsFunc(in.Path, func(p *kong.Path) bool { return p.Flag == flag && !p.Resolved })
	return flag != nil && (typed || len(flag.Envs) > 0 && os.Getenv(flag.Envs[0]) != "")
}

// Given reports whether the command line, a variable or the file sets a flag.
func (in *Input) Given(name string) bool { return in.overrides(name) || in.File.Flags[name] != nil }

// resolve returns the file's value for a flag, or nil. Its first call reads the file.
func (in *Input) resolve(ctx *kong.Context, _ *kong.Path, flag *kong.Flag) (any, error) {
	if in.Context == nil {
		in.Context, in.File = ctx, &config.File{}
		in.fileErr = in.readFile()
	}
	switch printing := in.flag("print-config"); {
	case in.fileErr != nil || in.overrides(flag.Name):
	case in.Given(flag.Name):
		return in.fileValue(flag), nil
	case flag.Required && printing != nil && ctx.FlagValue(printing) == true:
		return "", nil // nothing will connect
	}
	return nil, in.fileErr
}

func (in *Input) fileValue(flag *kong.Flag) string {
	if flag.IsSlice() {
		return kong.JoinEscaped(in.File.Flags[flag.Name], flag.Tag.Sep)
	}
	return in.File.Flags[flag.Name][0]
}

func (in *Input) readFile() (err error) {
	path := in.flag("config")
	if path == nil || in.FlagValue(path) == "" {
		return nil
	}
	if in.File, err = config.Read(in.FlagValue(path).(string)); err != nil {
		return err
	}
	for _, f := range config.Fields(&config.Table{}, &config.Policy{}) {
		if len(in.File.Namespaces) > 0 && in.Given(f.Key) {
			err, key := fmt.Errorf("--%s cannot be given beside the file's namespaces", f.Key), f.Key
			if in.File.Flags[key] == nil {
				key = "namespaces"
			}
			return in.File.Locate(config.Blame(key, cure.With(err, "set it in a namespace, or in one of its tables")))
		}
	}
	// Try each value now, so that an error has its line. Another command's files need not exist here.
	for _, key := range slices.Sorted(maps.Keys(in.File.Flags)) {
		if in.overrides(key) {
			in.File.Overridden(key)
		} else if flag := in.flag(key); flag != nil {
			trial := *flag.Value // a copy, because kong ignores a file's name once its flag has been parsed
			err := trial.Parse(kong.Scan().PushTyped(in.fileValue(flag), kong.FlagValueToken), reflect.New(flag.Target.Type()).Elem())
			if err != nil {
				return in.File.Locate(config.Blame(key, err))
			}
		}
	}
	return nil
}

// Settings returns the command's flags as settings, with defaults for those that it does not take. They are yet to be validated.
func (in *Input) Settings() (config.Settings, error) {
	s, only := config.Default[config.Settings](), config.OneTable()
	for _, f := range config.Fields(&s, &only.Policy) {
		if flag := in.flag(f.Key); flag != nil {
			f.Value.Set(flag.Target)
		}
	}
	// A command with no table flags is about Vacancy's own table, whatever the file says.
	if in.flag("table") != nil {
		s.Namespaces, s.DefaultNamespace = in.File.Namespaces, in.File.DefaultNamespace
	}
	var err error
	if len(s.Namespaces) == 0 {
		only.Tables, err = in.tables()
		s.Namespaces = []config.Namespace{only}
	}
	return s, config.Blame("table", err)
}
