package config

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"
)

// Format returns a file that says what s does: its namespaces, and each other setting that was given, less any secret.
// It checks only the namespaces, since the other settings may depend on a secret.
func (s *Settings) Format(given func(key string) bool) (string, error) {
	if err := s.checkNamespaces(); err != nil {
		return "", err
	}
	top, named, notes := tomlTable{}, tomlTable{}, ""
	for _, f := range Fields(s) {
		switch {
		case !given(f.Key):
		case f.Type == reflect.TypeFor[Token]() || f.Type == reflect.TypeFor[Line]():
			variable := "VACANCY_" + strings.ToUpper(strings.ReplaceAll(f.Key, "-", "_"))
			notes += fmt.Sprintf("# %s may be a secret, and is left out: set %s.\n", f.Key, variable)
		default:
			top[f.Key] = f.tomlValue()
		}
	}
	for _, n := range s.Namespaces {
		keys, name := changed(n.Policy), cmp.Or(n.Name, "default")
		var tables []tomlTable
		for _, t := range n.Tables {
			tables = append(tables, changed(t))
		}
		if n.Specs()[0].Own() { // which only top-level keys can describe
			maps.Copy(top, keys)
			maps.Copy(top, tables[0])
			continue
		}
		keys["tables"], named[name], top["namespaces"] = tables, keys, named
		if len(s.Namespaces) == 1 || name == s.DefaultNamespace {
			top["default-namespace"] = name
		}
	}
	text, err := toml.Marshal(top)
	return notes + string(text), err
}

// changed returns the settings in group that differ from their defaults.
func changed[Group any](group Group) tomlTable {
	keys, defaults := tomlTable{}, Fields(new(Default[Group]()))
	for i, f := range Fields(&group) {
		if !reflect.DeepEqual(f.Value.Interface(), defaults[i].Value.Interface()) {
			keys[f.Key] = f.tomlValue()
		}
	}
	return keys
}

func (f Field) tomlValue() any {
	switch value := f.Value.Interface(); {
	case f.Type == reflect.TypeFor[time.Duration]():
		return fmt.Sprint(value)
	case f.Key == "reserved-file" && value == "-":
		return "/dev/stdin"
	case f.isPath() && value != "":
		// An absolute path stays right wherever the file is saved.
		whole, _ := filepath.Abs(f.Value.String())
		return cmp.Or(whole, f.Value.String())
	default:
		return value
	}
}
