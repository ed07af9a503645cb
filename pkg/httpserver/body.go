package httpserver

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"math"
	"net/http"
	"unicode/utf8"

	"github.com/labstack/echo/v4"
	"github.com/segmentio/encoding/json"
)

// maxDepth bounds the nesting of a body, and so the decoder's stack.
const maxDepth = 10_000

// ErrLongList is the refusal of DecodeJSONAtMost.
var ErrLongList = errors.New("the body has too long a list")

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
	// A client can declare a length and send nothing, so little is allocated in advance.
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
func DecodeJSON[T any](body []byte, v *T) error { return DecodeJSONAtMost(body, v, math.MaxInt) }

// DecodeJSONAtMost is DecodeJSON, but allocates for no list or object of over so many items: it returns ErrLongList.
func DecodeJSONAtMost[T any](body []byte, v *T, items int) error {
	if len(body) == 0 {
		return nil
	}
	if !utf8.Valid(body) {
		// The decoder would put U+FFFD in its place, and so ask about another name.
		return Refuse(http.StatusBadRequest, "the body is not valid UTF-8")
	}
	// The decoder has no limits of its own. A body with little punctuation cannot pass ours, and is spared the walk.
	if bytes.Count(body, []byte(",")) >= items || bytes.Count(body, []byte("["))+bytes.Count(body, []byte("{")) > maxDepth {
		walk := json.NewTokenizer(body)
		for walk.Next() && walk.Depth <= maxDepth {
			if walk.Index >= items {
				return ErrLongList
			}
		}
		if walk.Err != nil || walk.Depth > maxDepth {
			return Refuse(http.StatusBadRequest, "the body is not valid JSON")
		}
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
