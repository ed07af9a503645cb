package web

import (
	"bytes"
	"cmp"
	stdjson "encoding/json"
	"errors"
	"io"
	"net/http"
	"unicode/utf8"

	"github.com/labstack/echo/v4"
	"github.com/segmentio/encoding/json"
)

// ReadJSON is ReadBody and then DecodeJSON.
func ReadJSON[T any](c echo.Context, v *T) error {
	body, err := ReadBody(c.Request())
	if err != nil {
		return err
	}
	return DecodeJSON(body, v)
}

// ReadBody returns a request's body. A Problem from reading it is returned unchanged.
func ReadBody(r *http.Request) ([]byte, error) {
	// A length that is only promised earns little room.
	read := bytes.NewBuffer(make([]byte, 0, min(max(r.ContentLength, 0), ordinaryBytes/2)+bytes.MinRead))
	var err error
	if r.ContentLength <= maxBodyBytes {
		_, err = read.ReadFrom(io.LimitReader(r.Body, maxBodyBytes+1))
	}
	if max(r.ContentLength, int64(read.Len())) > maxBodyBytes {
		return nil, Refuse(http.StatusRequestEntityTooLarge, "the body is over the limit of %d bytes", maxBodyBytes)
	}
	if refusal, ok := errors.AsType[*Problem](err); ok {
		return nil, refusal
	}
	if err != nil {
		return nil, Refuse(http.StatusBadRequest, "the body could not be read in full")
	}
	return read.Bytes(), nil
}

// DecodeJSON decodes a request's body into v. An empty body leaves v as it is.
func DecodeJSON[T any](body []byte, v *T) error {
	switch {
	case len(body) == 0:
		return nil
	case !utf8.Valid(body):
		// The decoder would put U+FFFD in its place, and so ask about another name.
		return Refuse(http.StatusBadRequest, "the body is not valid UTF-8")
	case bytes.Count(body, []byte("["))+bytes.Count(body, []byte("{")) > 100 && !stdjson.Valid(body):
		// Only the standard library limits nesting, and so the stack.
		return Refuse(http.StatusBadRequest, "the body is not valid JSON")
	}
	// Strings point into body, which spares a batch an allocation for each name.
	rest, err := json.Parse(body, v, json.DontCopyString)
	if err == nil && len(rest) > 0 {
		err = errors.New("something follows its end")
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return Refuse(http.StatusBadRequest, "%s has the wrong JSON type", cmp.Or(wrong.Field, "the body"))
	}
	if err != nil {
		return Refuse(http.StatusBadRequest, "the body is not valid JSON: %v", err)
	}
	return nil
}
