package main

import (
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/vacancy/vacancy/internal/answer/namespace"
	"github.com/vacancy/vacancy/internal/settings/configfile"
	"github.com/vacancy/vacancy/internal/settings/setting"
	"github.com/vacancy/vacancy/pkg/hint"
)

// namespaceKeys are the flags that describe a deployment's only namespace.
var namespaceKeys = []string{
	"table", "column", "match", "where", "scope-column", "id-column",
	"min-length", "max-length", "name-pattern", "normalize", "reserved-file", "reserved-field", "reserved-lookalikes",
}

// fileSettings gives flags their values from --config.
type fileSettings struct {
	file   *configfile.File // nil without --config
	values map[string][]string
	read   bool
	err    error
}

func findFlag(flags []*kong.Flag, name string) *kong.Flag {
	if at := slices.IndexFunc(flags, func(f *kong.Flag) bool { return f.Name == name }); at >= 0 {
		return flags[at]
	}
	return nil
}

// serveFlags returns the flags that a file may set.
func serveFlags(app *kong.Application) []*kong.Flag {
	serve := app.Children[slices.IndexFunc(app.Children, func(n *kong.Node) bool { return n.Name == "serve" })]
	return slices.DeleteFunc(slices.Clone(serve.Flags), func(f *kong.Flag) bool { return f.Name == "config" })
}

// given reports whether the command line or a variable sets a flag.
func given(ctx *kong.Context, flag *kong.Flag) bool {
	_, inEnvironment := os.LookupEnv(flag.Envs[0])
	return inEnvironment || slices.ContainsFunc(ctx.Path, func(p *kong.Path) bool { return p.Flag == flag && !p.Resolved })
}

// Validate is for kong.Resolver.
func (*fileSettings) Validate(*kong.Application) error { return nil }

// Resolve returns the file's value for a flag that the command line does not give.
// A bad file is also left in s.err, since kong blames it on the flag.
func (s *fileSettings) Resolve(ctx *kong.Context, _ *kong.Path, flag *kong.Flag) (any, error) {
	if !s.read {
		s.read, s.err = true, s.load(ctx)
	}
	if s.err != nil {
		return nil, s.err
	}
	texts, inFile := s.values[flag.Name]
	switch printing := findFlag(ctx.Flags(), "print-config"); {
	case len(flag.Envs) == 0 || given(ctx, flag):
	case inFile:
		return joined(flag, texts), nil
	case flag.Required && printing != nil && ctx.FlagValue(printing) == true:
		return "", nil // nothing will connect
	}
	return nil, nil
}

func joined(flag *kong.Flag, texts []string) string {
	if !flag.IsSlice() {
		return texts[0]
	}
	return kong.JoinEscaped(texts, flag.Tag.Sep)
}

func (s *fileSettings) load(ctx *kong.Context) (err error) {
	flag := findFlag(ctx.Flags(), "config")
	if flag == nil || ctx.FlagValue(flag) == "" {
		return nil
	}
	if s.file, err = configfile.Read(ctx.FlagValue(flag).(string)); err != nil {
		return err
	}
	s.values = map[string][]string{}
	for _, key := range slices.Sorted(maps.Keys(s.file.Flags)) {
		if flag := findFlag(ctx.Flags(), key); flag != nil && given(ctx, flag) {
			defer s.file.Overridden(key)
		}
		if s.values[key], err = s.texts(ctx, key); err != nil {
			return s.file.Locate(setting.Blame(key, err))
		}
	}
	for _, key := range namespaceKeys {
		if flag := findFlag(ctx.Flags(), key); len(s.file.Namespaces) > 0 && (s.values[key] != nil || flag != nil && given(ctx, flag)) {
			err := hint.With(fmt.Errorf("--%s cannot be given beside the file's namespaces", key), "set it in a namespace, or in one of its tables")
			if s.values[key] == nil {
				key = "namespaces"
			}
			return s.file.Locate(setting.Blame(key, err))
		}
	}
	return nil
}

// texts checks a key's value, and returns it as the command line would give it.
func (s *fileSettings) texts(ctx *kong.Context, key string) (texts []string, err error) {
	flag := findFlag(serveFlags(ctx.Model), key)
	if flag == nil {
		return nil, hint.With(configfile.ErrUnknownKey, "top-level keys are the flags of `vacancy serve`, default-namespace and namespaces")
	}
	values, isArray := s.file.Flags[key].([]any)
	if !isArray || !flag.IsSlice() {
		values = []any{s.file.Flags[key]}
	}
	texts = []string{}
	for _, value := range values {
		if err := configfile.WrongType(value, tomlExamples(flag)...); err != nil {
			return nil, err
		}
		text := fmt.Sprint(value)
		if flag.PlaceHolder == "FILE" || flag.PlaceHolder == "DIR" {
			text = s.file.Resolve(text)
		}
		if flag.Enum != "" && !flag.EnumMap()[text] {
			return nil, fmt.Errorf("%q is not one of %s", text, strings.Join(flag.EnumSlice(), ", "))
		}
		texts = append(texts, text)
	}
	// Only the flags of this command, since another's files need not exist here.
	if used := findFlag(ctx.Flags(), key); used != nil && !given(ctx, used) {
		scanner := kong.Scan().PushTyped(joined(used, texts), kong.FlagValueToken)
		err = used.Parse(scanner, reflect.New(used.Target.Type()).Elem())
	}
	return texts, err
}

// tomlExamples returns a value of each TOML type that a flag takes.
func tomlExamples(flag *kong.Flag) []any {
	switch flag.Target.Interface().(type) {
	case bool:
		return []any{false}
	case int, *int, int32:
		return []any{0}
	case float64, *float64:
		return []any{0.0, 0}
	case byteSize:
		return []any{"", 0}
	}
	return []any{""}
}

// namespaces returns the file's namespaces, or else the one that the flags describe.
func (s *fileSettings) namespaces(tables tableFlags, policy policyFlags) (*namespace.Set, error) {
	var defaultName string
	if s.file != nil {
		if defaultName = s.file.DefaultNamespace; len(s.file.Namespaces) > 0 {
			return namespace.Load(s.file.Namespaces, defaultName)
		}
	}
	list, err := tables.tables()
	if err != nil {
		return nil, setting.Blame("table", err)
	}
	return namespace.Load([]namespace.Config{policy.namespace(list)}, defaultName)
}
