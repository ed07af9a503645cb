package namelist

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/vacancy/vacancy/pkg/hint"
)

// array reads the names of a JSON array, one item at a time.
type array struct {
	list    *List
	loneKey *string // of the objects so far, when there is no field
}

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
		return hint.With(errors.New("it starts with an object, not an array"),
			"take the array out of the object (jq .KEY) or, if it has an object to a line, join them into one (jq -s .)")
	case opening != json.Delim('['):
		return hint.With(errors.New("it starts with a single value, not an array"), `write ["ann", "bob"]`)
	}
	a := array{list: l}
	for ; decoder.More(); at.Number++ {
		var item json.RawMessage
		if err := decoder.Decode(&item); err != nil {
			return malformed(at.String(), err)
		}
		input.end = decoder.InputOffset() + MaxRecordBytes
		name, err := a.name(item, at)
		if err == nil {
			err = emit(name, at)
		}
		if err != nil {
			return err
		}
	}
	if _, err := decoder.Token(); err != nil {
		return malformed(at.String(), err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return hint.With(fmt.Errorf("there is more after the array, which ends at item %d", at.Number-1), "keep all of the names in one array")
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

// name returns an item's name, which is empty for null.
func (a *array) name(item json.RawMessage, at Place) (string, error) {
	l := a.list
	if item[0] != '{' {
		if item[0] == '"' && l.options.Field != "" {
			return "", hint.With(fmt.Errorf("%s is a string, so it has no key %q", at, l.options.Field), "leave out %s", l.fieldFlag)
		}
		return text(item, at)
	}
	keys, values, err := members(item)
	if err != nil {
		return "", malformed(at.String(), err)
	}
	switch {
	case len(keys) == 0:
		return "", nil
	case l.options.Field != "":
		i, err := l.pick(keys, "key", at)
		if err != nil {
			return "", err
		}
		return text(values[i], at)
	case len(keys) > 1:
		return "", l.several(keys, "key", at)
	case a.loneKey != nil && *a.loneKey != keys[0]:
		return "", fmt.Errorf("%s has the key %.40q, but the items before it have %.40q", at, keys[0], *a.loneKey)
	}
	a.loneKey = &keys[0]
	return text(values[0], at)
}

// members returns an object's keys and values. Unlike a map, it keeps a key that is repeated.
func members(object json.RawMessage) (keys []string, values []json.RawMessage, err error) {
	decoder := json.NewDecoder(bytes.NewReader(object))
	if _, err := decoder.Token(); err != nil {
		return nil, nil, err
	}
	for decoder.More() {
		token, err := decoder.Token()
		if err != nil {
			return nil, nil, err
		}
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return nil, nil, err
		}
		key, _ := token.(string) // the decoder allows no other key
		keys, values = append(keys, key), append(values, value)
	}
	return keys, values, nil
}

// replacement finds U+FFFD in a JSON string, written out or escaped.
var replacement = regexp.MustCompile(`\x{FFFD}|\\u(?i:fffd)`)

func text(value json.RawMessage, at Place) (name string, err error) {
	if value[0] != '"' && value[0] != 'n' {
		return "", hint.With(fmt.Errorf("the name in %s is %s, not a string", at, kindOf(value)), "write each name in quotes")
	}
	if err := json.Unmarshal(value, &name); err != nil {
		return "", malformed(at.String(), err)
	}
	// encoding/json turns bad bytes and half surrogates into U+FFFD, which would be another name.
	if replaced := strings.Count(name, "\ufffd"); replaced > 0 && (!utf8.Valid(value) || replaced > len(replacement.FindAll(value, -1))) {
		return "", notText(at)
	}
	return name, nil
}

func kindOf(value json.RawMessage) string {
	switch value[0] {
	case '[':
		return "an array"
	case '{':
		return "an object"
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
