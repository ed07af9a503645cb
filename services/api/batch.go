package api

import (
	"errors"
	"net/http"

	"github.com/vacancy/vacancy/pkg/httpserver"
	"github.com/vacancy/vacancy/pkg/names/verdict"
)

// readBatch reads no body from a client that is already over its rate limit. It reports whether any name was given as a number.
func (s *Server) readBatch(r *http.Request, batch *verdict.Batch) (numbers bool, _ error) {
	if err := s.limiterFor(r).admit(r, 1, false); err != nil {
		return false, err
	}
	text, err := httpserver.ReadBody(r)
	if err != nil {
		return false, err
	}
	// A limit that is close to the body's count of commas would cost a full batch a second pass.
	err = httpserver.DecodeJSONAtMost(text, batch, 2*verdict.MaxBatch)
	if err != nil && !errors.Is(err, httpserver.ErrLongList) {
		numbers = decodeWithNumbers(text, batch)
	}
	if numbers {
		err = nil
	}
	if err == nil && len(batch.Names) == 0 {
		// Only a nil slice tells a missing list from an empty one.
		batch.Names = nil
		err = httpserver.DecodeJSON(text, batch)
	}
	switch {
	case errors.Is(err, httpserver.ErrLongList) || len(batch.Names) > verdict.MaxBatch:
		return false, httpserver.Refuse(http.StatusRequestEntityTooLarge, "the names are over the limit of %d", verdict.MaxBatch)
	case err == nil && batch.Names == nil:
		return false, httpserver.Refuse(http.StatusBadRequest, `the body must be JSON such as {"names":["alice"]}`)
	}
	return numbers, err
}

// decodeWithNumbers is a slower decoding, in which a name may be an integer. It reports whether that succeeds.
func decodeWithNumbers(text []byte, batch *verdict.Batch) bool {
	mixed := struct {
		Names []verdict.Text `json:"names"`
		Quick bool           `json:"quick"`
		Brief bool           `json:"brief"`
		verdict.Options
	}{Options: batch.Options}
	if httpserver.DecodeJSONAtMost(text, &mixed, 2*verdict.MaxBatch) != nil {
		return false
	}
	*batch = verdict.Batch{Names: batch.Names[:0], Quick: mixed.Quick, Brief: mixed.Brief, Options: mixed.Options}
	for _, name := range mixed.Names {
		batch.Names = append(batch.Names, string(name))
	}
	return true
}
