package api

import (
	"net/http"
	"strconv"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/vacancy/vacancy/internal/answer/check"
	"github.com/vacancy/vacancy/pkg/verdict"
	"github.com/vacancy/vacancy/pkg/web"
)

const (
	// maxKeptReply is the largest buffer that is kept for another reply.
	maxKeptReply = 512 << 10
	// Beyond bufferedReply, net/http sends a reply in chunks unless told its length.
	bufferedReply = 2 << 10
)

// begin turns a request's options into a question, or a refusal.
func (s *Server) begin(c echo.Context, o verdict.Options) (q check.Inquiry, err error) {
	bound := s.checker.Bound
	if o.MaxStaleness != "" {
		if bound, err = time.ParseDuration(o.MaxStaleness); err != nil || bound < 0 {
			return q, web.Refuse(http.StatusBadRequest, "max_staleness must be a duration such as 250ms, or 0")
		}
	}
	if q, err = s.checker.Begin(check.Question{Namespace: o.Namespace, Scope: o.Scope, Exclude: string(o.Exclude), Bound: bound}); err != nil {
		return q, web.Refuse(http.StatusBadRequest, "%v", err)
	}
	if q.In.NeedsToken() && !s.showsToken(c.Request()) {
		return q, unauthorized(c, "this namespace needs a token that the server accepts, unless it is given public = true")
	}
	return q, nil
}

// answer checks names on a client's behalf.
func (s *Server) answer(c echo.Context, q *check.Inquiry, names []string, results []verdict.Result) error {
	if err := s.limiterFor(c.Request()).admit(c.Request(), len(names)); err != nil {
		return err
	}
	if err := q.Check(c.Request().Context(), names, results); err != nil {
		return web.Unavailable("Postgres could not be asked, and the filter cannot answer", err)
	}
	return nil
}

func (s *Server) checkOne(c echo.Context) error {
	name, o, err := parseName(c)
	if err != nil {
		return err
	}
	q, err := s.begin(c, o)
	if err != nil {
		return err
	}
	var results [1]verdict.Result
	if err := s.answer(c, &q, []string{name}, results[:]); err != nil {
		return err
	}
	return s.reply(c, results[0].AppendPlainJSON)
}

func (s *Server) checkMany(c echo.Context) error {
	query, err := parseQuery(c)
	if err != nil {
		return err
	}
	body := verdict.Batch{Options: query.Options}
	space := s.batches.Get().(*batchSpace)
	defer s.batches.Put(space)
	defer clear(space.names[:]) // or a later null would stand for one of them
	if err := s.readBatch(c, &body, space); err != nil {
		return err
	}
	q, err := s.begin(c, body.Options)
	if err != nil {
		return err
	}
	results := space.results[:len(body.Names)]
	defer clear(results)
	if err := s.answer(c, &q, body.Names, results); err != nil {
		return err
	}
	return s.reply(c, verdict.Results{Results: results}.AppendPlainJSON)
}

func (s *Server) reply(c echo.Context, appendJSON func([]byte) []byte) error {
	buffer := s.buffers.Get().(*[]byte)
	*buffer = append(appendJSON((*buffer)[:0]), '\n')
	if cap(*buffer) <= maxKeptReply {
		defer s.buffers.Put(buffer)
	}
	if len(*buffer) > bufferedReply {
		c.Response().Header().Set("Content-Length", strconv.Itoa(len(*buffer)))
	}
	return c.JSONBlob(http.StatusOK, *buffer)
}
