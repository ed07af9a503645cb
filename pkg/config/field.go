package config

import (
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Field is one setting's declaration, and its value in one struct.
type Field struct {
	reflect.StructField
	Key   string // in the file, and as a flag
	Value reflect.Value
}

// These split a field's name into words, as in API-Token and Database-URL.
var wordStart, wordEnd = regexp.MustCompile(`([A-Z])([A-Z][a-z])`), regexp.MustCompile(`([a-z])([A-Z])`)

// Fields returns the settings in the structs that groups point to.
func Fields(groups ...any) (fields []Field) {
	for _, group := range groups {
		value := reflect.ValueOf(group).Elem()
		for _, f := range reflect.VisibleFields(value.Type()) {
			if f.Tag.Get("help") != "" {
				words := wordEnd.ReplaceAllString(wordStart.ReplaceAllString(f.Name, "$1-$2"), "$1-$2")
				fields = append(fields, Field{f, cmp.Or(f.Tag.Get("name"), strings.ToLower(words)), value.FieldByIndex(f.Index)})
			}
		}
	}
	return fields
}

// Default returns a group of settings, such as Settings, Policy or Table, with none given.
func Default[Group any]() (group Group) {
	for _, f := range Fields(&group) {
		if text := f.Tag.Get("default"); text != "" {
			if err := f.Set(strings.Split(text, ",")...); err != nil {
				panic(fmt.Sprintf("the default of %s: %v", f.Key, err))
			}
		}
	}
	return group
}

// IsFlag reports whether the command line can give f.
func (f Field) IsFlag() bool { return f.Tag.Get("kong") != "-" }

func (f Field) isPath() bool {
	return f.Tag.Get("placeholder") == "FILE" || f.Tag.Get("placeholder") == "DIR"
}

// Set gives f the value that texts spell. Only a list takes other than one text.
func (f Field) Set(texts ...string) error {
	if f.Type.Kind() != reflect.Slice {
		return parse(texts[0], f.Value)
	}
	f.Value.Set(reflect.MakeSlice(f.Type, len(texts), len(texts)))
	for i, text := range texts {
		if err := parse(text, f.Value.Index(i)); err != nil {
			return err
		}
	}
	return nil
}

func parse(text string, into reflect.Value) (err error) {
	switch pointer := into.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		err = pointer.UnmarshalText([]byte(text))
	case *time.Duration:
		*pointer, err = time.ParseDuration(text)
	default:
		if into.Kind() != reflect.String {
			return json.Unmarshal([]byte(text), pointer) // a number, or true or false
		}
		into.SetString(text)
	}
	return err
}

// checkEnum refuses a text that f's enum tag does not list.
func (f Field) checkEnum(text string) error {
	allowed := strings.Split(f.Tag.Get("enum"), ",")
	if allowed[0] == "" || slices.Contains(allowed, text) {
		return nil
	}
	return fmt.Errorf("%q is not one of %s", text, strings.Join(allowed, ", "))
}

// check holds f's value to its enum tag.
func (f Field) check() error {
	values := f.Value
	if f.Type.Kind() != reflect.Slice {
		values = reflect.ValueOf([]string{f.Value.String()})
	}
	for _, value := range values.Seq2() {
		if err := f.checkEnum(value.String()); err != nil {
			return fmt.Errorf("%s %w", f.Key, err)
		}
	}
	return nil
}
