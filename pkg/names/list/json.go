package list

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/vacancy/vacancy/pkg/cure"
)

func (l *List) readJSON(emit emitter) error {
	input := &window{source: decode(l.input), end: MaxRecordBytes}
	decoder := json.NewDecoder(input)
	at := Place{"item", 1}
	switch opening, err := decoder.Token(); {
	case errors.Is(err, io.EOF):
		return nil
	case err != nil:
		return malformed("the start", err)
	case opening == json.Delim('{'):
		return cure.With(errors.New("it starts with an object, not an array"),
			"take the array out of the object (jq .KEY) or, if it has an object to a line, %s", l.readAs(NDJSON))
	case opening != json.Delim('['):
		return cure.With(errors.New("it starts with a single value, not an array"), `write ["ann", "bob"]`)
	}
	for ; decoder.More(); at.Number++ {
		var item json.RawMessage
		if err := decoder.Decode(&item); err != nil {
			return malformed(at.String(), err)
		}
		input.end = decoder.InputOffset() + MaxRecordBytes
		if err := l.emitRecord(item, at, emit); err != nil {
			return err
		}
	}
	if _, err := decoder.Token(); err != nil {
		return malformed(at.String(), err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return cure.With(fmt.Errorf("there is more after the array, which ends at item %d", at.Number-1),
			"keep all of the names in one array")
	}
	return nil
}

func malformed(where string, err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("the JSON is cut short at %s", where)
	}
	if _, syntax := errors.AsType[*json.SyntaxError](err); syntax {
		return fmt.Errorf("%s is not valid JSON: %w", where, err)
	}
	return fmt.Errorf("%s: %w", where, err)
}

// emitRecord passes on the name in an item of a JSON array, or in a line of NDJSON, which is empty for null.
// The record must be valid JSON.
func (l *List) emitRecord(record json.RawMessage, at Place, emit emitter) error {
	switch {
	case record[0] == '"' && l.options.Field != "":
		return cure.With(fmt.Errorf("%s is a string, so it has no key %q", at, l.options.Field), "leave out %s", l.fieldFlag)
	case record[0] != '{':
		return l.emitText(record, at, emit)
	case l.options.Field != "":
		return l.follow(l.options.Field, record, at.String(), at, emit)
	}
	keys, values := members(record)
	switch {
	case len(keys) == 0:
		return emit("", at)
	case len(keys) > 1:
		return l.several(keys, "key", at)
	case l.loneKey != nil && *l.loneKey != keys[0]:
		return fmt.Errorf("%s has the key %.40q, but the %ss before it have %.40q", at, keys[0], at.Unit, *l.loneKey)
	}
	l.loneKey = &keys[0]
	return l.emitText(values[0], at, emit)
}

// follow passes on the name at path in an object, which errors call holder. It is empty if null or {} is on the way.
func (l *List) follow(path string, object json.RawMessage, holder string, at Place, emit emitter) error {
	keys, values := members(object)
	if len(keys) == 0 {
		return emit("", at)
	}
	key, rest, nested := splitPath(path, keys)
	i, err := l.pick(key, keys, "key", holder)
	if err != nil {
		return err
	}
	value := values[i]
	if !nested || value[0] == 'n' {
		return l.emitText(value, at, emit)
	}
	holder = fmt.Sprintf("%.40q in %s", keys[i], holder)
	if value[0] != '{' {
		return cure.With(fmt.Errorf("%s is %s, so it has no key %q", holder, kindOf(value), rest),
			"give %s a path that leads through objects alone", l.fieldFlag)
	}
	return l.follow(rest, value, holder, at, emit)
}

// members returns an object's keys and values. Unlike a map, it keeps a key that is repeated.
// The object is valid JSON, so no step can fail.
func members(object json.RawMessage) (keys []string, values []json.RawMessage) {
	decoder := json.NewDecoder(bytes.NewReader(object))
	_, _ = decoder.Token() // the opening brace
	for decoder.More() {
		key, _ := decoder.Token()
		var value json.RawMessage
		_ = decoder.Decode(&value)
		keys, values = append(keys, key.(string)), append(values, value)
	}
	return keys, values
}

// replacement finds U+FFFD in a JSON string, written out or escaped.
var replacement = regexp.MustCompile(`\x{FFFD}|\\u(?i:fffd)`)

func (l *List) emitText(value json.RawMessage, at Place, emit emitter) error {
	if value[0] == '{' {
		return cure.With(fmt.Errorf("the name in %s is an object, not a string", at),
			"give %s the path to a key inside it, as in profile.login", l.fieldFlag)
	}
	if len(bytes.Trim(value, "-0123456789")) == 0 {
		return emit(string(value), at) // an integer, as for a key, however many digits it has
	}
	if value[0] != '"' && value[0] != 'n' {
		return cure.With(fmt.Errorf("the name in %s is %s, not a string", at, kindOf(value)), "write each name in quotes")
	}
	var name string
	if err := json.Unmarshal(value, &name); err != nil {
		return malformed(at.String(), err)
	}
	// encoding/json turns bad bytes and half surrogates into U+FFFD, which would be another name.
	if replaced := strings.Count(name, "\ufffd"); replaced > 0 && (!utf8.Valid(value) || replaced > len(replacement.FindAll(value, -1))) {
		return notText(at)
	}
	return emit(name, at)
}

func kindOf(value json.RawMessage) string {
	switch value[0] {
	case '[':
		return "an array"
	case '"':
		return "a string"
	case 't', 'f':
		return "a boolean"
	}
	return "a number"
}

// window refuses to read past end, which bounds what a decoder holds of one item.
type window struct {
	source      io.Reader
	offset, end int64
}

func (w *window) Read(p []byte) (int, error) {
	if w.offset >= w.end {
		return 0, fmt.Errorf("it is over the limit of %d bytes", MaxRecordBytes)
	}
	n, err := w.source.Read(p[:min(int64(len(p)), w.end-w.offset)])
	w.offset += int64(n)
	return n, err
}
