// Package configfile reads and writes vacancy.toml. Each error that it returns gives
// the file, line and key.
package configfile

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/vacancy/vacancy/internal/answer/namespace"
	"github.com/vacancy/vacancy/internal/host/files"
	"github.com/vacancy/vacancy/internal/settings/setting"
)

// Table is a TOML table. Its values have the types that go-toml gives them.
type Table = map[string]any

// File is a configuration file.
type File struct {
	// Flags holds the top-level keys that are not about namespaces. They are for the caller to judge.
	Flags            Table
	Namespaces       []namespace.Config
	DefaultNamespace string

	path  string
	lines map[string]int
}

// Read reads the file at path.
func Read(path string) (*File, error) {
	text, err := files.ReadText(path)
	if err != nil {
		return nil, err
	}
	f := &File{Flags: Table{}, path: path, lines: keyLines(text)}
	if err := toml.Unmarshal(text, &f.Flags); err != nil {
		if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := syntax.Position()
			return nil, fmt.Errorf("%s:%d: %w", path, line, err)
		}
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return f, f.Locate(f.readNamespaces())
}

// Resolve makes a path that the file gives relative to the file.
func (f *File) Resolve(path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(f.path), path)
}

// Locate puts the file, line and key before an error that is blamed on one of f's
// settings. f may be nil.
func (f *File) Locate(err error) error {
	key := setting.Key(err)
	if f == nil || key == "" {
		return err
	}
	// A key that is missing is blamed on the table that lacks it.
	for at := key; at != ""; at = at[:max(0, strings.LastIndexAny(at, ".["))] {
		if line := f.lines[at]; line != 0 {
			return fmt.Errorf("%s:%d: %s: %w", f.path, line, key, err)
		}
	}
	return err
}

// Overridden notes that a flag or variable stands in place of a key.
func (f *File) Overridden(key string) { delete(f.lines, key) }

func (f *File) readNamespaces() error {
	own, named := Table{}, Table{}
	fields := Table{"namespaces": &named, "default-namespace": &f.DefaultNamespace}
	for key := range fields {
		if value, given := f.Flags[key]; given {
			own[key] = value
			delete(f.Flags, key)
		}
	}
	if err := fill("", own, fields); err != nil {
		return err
	}
	inOrder := func(a, b string) int { return f.lines["namespaces."+a] - f.lines["namespaces."+b] }
	for _, name := range slices.SortedFunc(maps.Keys(named), inOrder) {
		c, key := namespace.Config{Name: name}, "namespaces."+name
		if name == "" {
			return setting.Blame(key, errors.New("a namespace needs a name"))
		}
		var tables []any
		fields := namespaceFields(&c)
		fields["tables"] = &tables
		if err := fill(key, named[name], fields); err != nil {
			return err
		}
		c.ReservedFile, c.Tables = f.Resolve(c.ReservedFile), make([]namespace.Table, len(tables))
		for i, table := range tables {
			if err := fill(fmt.Sprintf("%s.tables[%d]", key, i), table, tableFields(&c.Tables[i])); err != nil {
				return err
			}
		}
		f.Namespaces = append(f.Namespaces, c)
	}
	return nil
}

// Format returns the text of a file with these settings.
func Format(flags Table, namespaces []namespace.Config, defaultName string) ([]byte, error) {
	all, named := maps.Clone(flags), Table{}
	for _, c := range namespaces {
		var tables []Table
		for i := range c.Tables {
			tables = append(tables, given(tableFields(&c.Tables[i])))
		}
		settings := given(namespaceFields(&c))
		settings["tables"], named[c.Name] = tables, settings
	}
	maps.Copy(all, given(Table{"default-namespace": &defaultName}))
	if len(named) > 0 {
		all["namespaces"] = named
	}
	return toml.Marshal(all)
}
