package api

import (
	"errors"
	"io"
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/vacancy/vacancy/pkg/verdict"
	"github.com/vacancy/vacancy/pkg/web"
)

// smallBody is cheaper to decode than to count first, whatever it holds.
const smallBody = 32 << 10

func errTooManyNames() error {
	return web.Refuse(http.StatusRequestEntityTooLarge, "the names are over the limit of %d", verdict.MaxBatch)
}

// batchSpace is what a batch is worked on in. It is reused, since allocating it
// would cost a batch a tenth of its time.
type batchSpace struct {
	names   [verdict.MaxBatch]string
	results [verdict.MaxBatch]verdict.Result
}

// readBatch refuses what it can before reading the body, and then before decoding it.
func (s *Server) readBatch(c echo.Context, batch *verdict.Batch, space *batchSpace) error {
	r := c.Request()
	if err := s.limiterFor(r).foresee(r, 1); err != nil {
		return err
	}
	body := r.Body
	defer func() { r.Body = body }()
	if r.ContentLength < 0 || r.ContentLength > smallBody {
		r.Body = &nameCounter{ReadCloser: body, request: r, limiter: s.limiterFor(r)}
	}
	text, err := web.ReadBody(r)
	if err != nil {
		return err
	}
	batch.Names = space.names[:0]
	if err = web.DecodeJSON(text, batch); err == nil && len(batch.Names) == 0 {
		// Only a nil slice tells a missing list from an empty one.
		batch.Names = nil
		err = web.DecodeJSON(text, batch)
	}
	if err != nil {
		return err
	}
	if len(batch.Names) > verdict.MaxBatch {
		return errTooManyNames()
	}
	if batch.Names == nil {
		return web.Refuse(http.StatusBadRequest, `the body must be JSON such as {"names":["alice"]}`)
	}
	return nil
}

// nameCounter counts the items of a JSON body's lists as they arrive. Reading
// fails at the first name too many, or at the end if the rate limit would refuse
// them. Whether the JSON is valid is left to the decoder.
type nameCounter struct {
	io.ReadCloser
	request *http.Request
	limiter *limiter

	quoted, escaped bool
	depth           int // of lists
	items, most     int // in the current outermost list, and in the longest
}

func (c *nameCounter) Read(p []byte) (int, error) {
	n, err := c.ReadCloser.Read(p)
	if c.count(p[:n]); c.most > verdict.MaxBatch {
		return 0, errTooManyNames()
	}
	if errors.Is(err, io.EOF) {
		if refusal := c.limiter.foresee(c.request, c.most); refusal != nil {
			return 0, refusal
		}
	}
	return n, err
}

func (c *nameCounter) count(text []byte) {
	quoted, escaped := c.quoted, c.escaped
	for _, b := range text {
		switch {
		case escaped:
			escaped = false
		case b == '"':
			quoted = !quoted
		case quoted:
			escaped = b == '\\'
		case b == '[':
			if c.depth++; c.depth == 1 {
				c.items = 1
			}
		case b == ']':
			c.depth--
		case b == ',' && c.depth > 0:
			c.items++
			c.most = max(c.most, c.items)
		}
	}
	c.quoted, c.escaped = quoted, escaped
}
