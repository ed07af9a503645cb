package main

import (
	"cmp"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"time"

	"github.com/alecthomas/kong"

	"github.com/vacancy/vacancy/internal/answer/namespace"
	"github.com/vacancy/vacancy/internal/settings/configfile"
)

// printConfig prints the file that says what the flags, variables and --config do now.
func printConfig(ctx *kong.Context, settings *fileSettings, set *namespace.Set) error {
	var namespaces []namespace.Config
	var defaultName, notes string
	if specs := set.Specs(); !specs[0].Own() {
		for _, n := range set.All {
			c := n.Config
			c.Name, c.ReservedFile = cmp.Or(c.Name, "default"), absoluteList(c.ReservedFile)
			if namespaces = append(namespaces, c); n == set.Default {
				defaultName = c.Name
			}
		}
	}
	flags := configfile.Table{}
	for _, known := range serveFlags(ctx.Model) {
		flag := findFlag(ctx.Flags(), known.Name)
		_, inFile := settings.values[flag.Name]
		switch value := reflect.Indirect(flag.Target); {
		case !inFile && !given(ctx, flag), len(namespaces) > 0 && slices.Contains(namespaceKeys, flag.Name):
		case flag.Tag.Has("secret"):
			notes += fmt.Sprintf("# %s may be a secret, and is left out: set %s.\n", flag.Name, flag.Envs[0])
		case flag.Name == "reserved-file":
			flags[flag.Name] = absoluteList(value.String())
		case flag.PlaceHolder == "FILE" || flag.PlaceHolder == "DIR":
			flags[flag.Name] = absolute(value.String())
		default:
			flags[flag.Name] = tomlValue(value)
		}
	}
	text, err := configfile.Format(flags, namespaces, defaultName)
	if err == nil {
		_, err = fmt.Print(notes, string(text))
	}
	return err
}

// absolute keeps a path right wherever the file is saved.
func absolute(path string) string {
	if whole, err := filepath.Abs(path); err == nil && path != "" {
		return whole
	}
	return path
}

// absoluteList is absolute for a list of names, where "-" is standard input.
func absoluteList(path string) string {
	if path == "-" {
		return "/dev/stdin"
	}
	return absolute(path)
}

// tomlValue returns what go-toml should write for a flag's value.
func tomlValue(value reflect.Value) any {
	if d, ok := value.Interface().(time.Duration); ok {
		return d.String()
	}
	return value.Interface()
}
