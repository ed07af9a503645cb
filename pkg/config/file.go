package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/vacancy/vacancy/pkg/host/files"
)

type tomlTable = map[string]any

// File is a configuration file. Each error about it gives the file, line and key.
type File struct {
	// Flags holds each top-level setting's values, as the command line would give them.
	Flags            map[string][]string
	Namespaces       []Namespace
	DefaultNamespace string

	path    string
	text    []byte
	offsets map[string]int // where each key first appears
}

// Read reads the file at path, and checks its keys and their types.
func Read(path string) (*File, error) {
	text, err := files.ReadText(path)
	if err != nil {
		return nil, err
	}
	f := &File{Flags: map[string][]string{}, path: path, text: text}
	if err := f.findKeys(); err != nil {
		return nil, err
	}
	var top tomlTable
	err = toml.Unmarshal(text, &top)
	if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
		return nil, f.explainSyntax(syntax)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	for _, key := range slices.Sorted(maps.Keys(top)) {
		if err := f.readTop(key, top[key]); err != nil {
			return nil, f.Locate(err)
		}
	}
	return f, nil
}

func (f *File) readTop(key string, value any) (err error) {
	switch key {
	case "default-namespace":
		f.DefaultNamespace, _ = value.(string)
		return Blame(key, checkType(value, ""))
	case "namespaces":
		return f.readNamespaces(value)
	}
	fields := Fields(&Settings{}, &Policy{}, &Table{})
	i := slices.IndexFunc(fields, func(f Field) bool { return f.Key == key && f.IsFlag() })
	if i < 0 {
		return refuse(key, "top-level keys are the flags of `vacancy serve`, default-namespace and namespaces", "unknown key")
	}
	_, perTable := reflect.TypeFor[Table]().FieldByName(fields[i].Name)
	f.Flags[key], err = f.texts(fields[i], value, perTable)
	for _, text := range f.Flags[key] {
		err = cmp.Or(err, fields[i].checkEnum(text))
	}
	return Blame(key, err)
}

func (f *File) readNamespaces(value any) error {
	named, ok := value.(tomlTable)
	if !ok {
		return Blame("namespaces", checkType(value, named))
	}
	inOrder := func(a, b string) int { return f.offsets["namespaces."+a] - f.offsets["namespaces."+b] }
	for _, name := range slices.SortedFunc(maps.Keys(named), inOrder) {
		if name == "" {
			return refuse("namespaces.", "", "a namespace needs a name")
		}
		n := Namespace{Name: name, Policy: Default[Policy]()}
		if err := f.fill(n.Key(""), named[name], &n.Policy, "tables"); err != nil {
			return err
		}
		found := named[name].(tomlTable)["tables"]
		tables, ok := found.([]any)
		if !ok && found != nil {
			return Blame(n.Key("tables"), checkType(found, tables))
		}
		for i, table := range tables {
			n.Tables = append(n.Tables, Default[Table]())
			if err := f.fill(n.Key(fmt.Sprintf("tables[%d]", i)), table, &n.Tables[i]); err != nil {
				return err
			}
		}
		f.Namespaces = append(f.Namespaces, n)
	}
	return nil
}

// fill sets group's settings from the table found at path. It leaves the other keys that it is told of to the caller.
func (f *File) fill(path string, found, group any, others ...string) error {
	table, ok := found.(tomlTable)
	if !ok {
		return Blame(path, checkType(found, table))
	}
	keys := others
	for _, field := range Fields(group) {
		keys = append(keys, field.Key)
		if table[field.Key] == nil || table[field.Key] == "" && field.Type.Kind() == reflect.String {
			continue
		}
		texts, err := f.texts(field, table[field.Key], false)
		if err == nil {
			err = field.Set(texts...)
		}
		if err != nil {
			return Blame(path+"."+field.Key, err)
		}
	}
	slices.Sort(keys)
	for _, key := range slices.Sorted(maps.Keys(table)) {
		if !slices.Contains(keys, key) {
			return refuse(path+"."+key, "the keys here are "+strings.Join(keys, ", "), "unknown key")
		}
	}
	return nil
}

// texts checks the type of a setting's value, and spells it as the command line would.
func (f *File) texts(field Field, value any, perTable bool) ([]string, error) {
	values, isArray := value.([]any)
	if !isArray || !perTable && field.Type.Kind() != reflect.Slice {
		values = []any{value}
	}
	examples := []any{""}
	switch field.Value.Interface().(type) {
	case bool, int:
		examples = []any{field.Value.Interface()}
	case *bool:
		examples = []any{false, ""}
	case float64, *float64:
		examples = []any{0.0, 0}
	case ByteSize:
		examples = []any{"", 0}
	}
	texts := []string{}
	for _, value := range values {
		if err := checkType(value, examples...); err != nil {
			return nil, err
		}
		text := fmt.Sprint(value)
		if field.isPath() && text != "" && !filepath.IsAbs(text) {
			text = filepath.Join(filepath.Dir(f.path), text)
		}
		texts = append(texts, text)
	}
	return texts, nil
}

// checkType returns an error unless value has the TOML type of one of examples.
func checkType(value any, examples ...any) error {
	if slices.ContainsFunc(examples, func(example any) bool { return typeName(example) == typeName(value) }) {
		return nil
	}
	return fmt.Errorf("this must be %s, not %s", typeName(examples[0]), typeName(value))
}

func typeName(value any) string {
	switch value.(type) {
	case string:
		return "a string in quotes"
	case bool:
		return "true or false"
	case int, int64:
		return "a whole number"
	case float64:
		return "a decimal number"
	case []any:
		return "an array"
	case tomlTable:
		return "a table"
	}
	return "a date or time"
}
