package configfile

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/vacancy/vacancy/internal/answer/namespace"
	"github.com/vacancy/vacancy/internal/settings/setting"
	"github.com/vacancy/vacancy/pkg/hint"
)

// These two give each key of a table a pointer to its setting, for reading and writing alike.

func namespaceFields(c *namespace.Config) Table {
	return Table{
		"kind": &c.Kind, "public": &c.Public, "min-length": &c.MinLength, "max-length": &c.MaxLength, "name-pattern": &c.Pattern,
		"normalize": &c.Normalize, "reserved-file": &c.ReservedFile, "reserved-field": &c.ReservedField, "reserved-lookalikes": &c.Lookalikes,
	}
}

func tableFields(t *namespace.Table) Table {
	return Table{
		"table": &t.Table, "column": &t.Column, "match": &t.Match, "where": &t.Where,
		"scope-column": &t.ScopeColumn, "id-column": &t.IDColumn, "status": &t.Status,
	}
}

// fill sets fields from the table found at path.
func fill(path string, found any, fields Table) error {
	table, ok := found.(Table)
	if !ok {
		return setting.Blame(path, WrongType(found, Table{}))
	}
	for _, key := range slices.Sorted(maps.Keys(table)) {
		at, value := strings.TrimPrefix(path+"."+key, "."), table[key]
		if fields[key] == nil {
			return setting.Blame(at, hint.With(ErrUnknownKey, "the keys here are %s", strings.Join(slices.Sorted(maps.Keys(fields)), ", ")))
		}
		field := reflect.ValueOf(fields[key]).Elem()
		if err := WrongType(value, field.Interface()); err != nil {
			return setting.Blame(at, err)
		}
		field.Set(reflect.ValueOf(value).Convert(field.Type()))
	}
	return nil
}

// given returns the values of the fields that are set.
func given(fields Table) Table {
	values := Table{}
	for key, pointer := range fields {
		if field := reflect.ValueOf(pointer).Elem(); !field.IsZero() {
			values[key] = field.Interface()
		}
	}
	return values
}

// ErrUnknownKey is for a key that means nothing where it stands.
var ErrUnknownKey = errors.New("unknown key")

// WrongType returns an error unless value has the TOML type of one of examples.
func WrongType(value any, examples ...any) error {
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
	case Table:
		return "a table"
	}
	return "a date or time"
}
