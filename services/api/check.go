package api

import (
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/vacancy/vacancy/pkg/check"
	"github.com/vacancy/vacancy/pkg/config"
	"github.com/vacancy/vacancy/pkg/httpserver"
	"github.com/vacancy/vacancy/pkg/names/verdict"
)

const (
	// maxKeptReply is the largest buffer that is kept for another reply.
	maxKeptReply = 512 << 10
	// Beyond bufferedReply, net/http sends a reply in chunks unless told its length.
	bufferedReply = 2 << 10
)

// jsonType is shared by all replies, which spares each an allocation.
var jsonType = []string{echo.MIMEApplicationJSON}

// begin turns a request's options into a question, or a refusal.
func (s *Server) begin(c echo.Context, o verdict.Options) (q check.Inquiry, err error) {
	bound := s.checker.Bound
	if o.MaxStaleness != "" {
		bound, err = time.ParseDuration(o.MaxStaleness)
		if err != nil || bound < 0 {
			return q, httpserver.Refuse(http.StatusBadRequest, "max_staleness must be a duration such as 250ms, or 0")
		}
	}
	var staleIfError time.Duration
	if o.StaleIfError != "" {
		if staleIfError, err = time.ParseDuration(o.StaleIfError); err != nil {
			return q, httpserver.Refuse(http.StatusBadRequest, "stale_if_error must be a duration such as 5m")
		}
	}
	q, err = s.checker.Begin(c.Request().Context(), check.Question{
		Namespace: o.Namespace, Scope: o.Scope, Exclude: string(o.Exclude), Own: o.Own, Stored: o.Stored, Bound: bound,
		StaleIfError: staleIfError, Authorized: s.showsToken(c.Request()),
	})
	if errors.Is(err, check.ErrUnauthorized) {
		return q, unauthorized(c, err.Error())
	}
	if err != nil {
		return q, httpserver.Refuse(http.StatusBadRequest, "%v", err)
	}
	return q, nil
}

// beginOne is begin, for a request that has one name in its query string.
func (s *Server) beginOne(c echo.Context) (name string, q check.Inquiry, err error) {
	query, err := parseQuery(c)
	if err != nil {
		return "", q, err
	}
	if query.names != 1 {
		return "", q, httpserver.Refuse(http.StatusBadRequest, "give exactly one name, as in ?name=alice")
	}
	q, err = s.begin(c, query.Options)
	return query.name, q, err
}

// answer checks names on a client's behalf.
func (s *Server) answer(c echo.Context, q *check.Inquiry, names []string, results []verdict.Result) error {
	r := c.Request()
	limit := s.limiterFor(r)
	if err := limit.admit(r, len(names), true); err != nil {
		return err
	}
	err := s.checkAdmitted(r, q, names, results)
	// A quick check leaves unanswered the names that a fresh filter may hold, and so tells which ones are stored.
	// With no fresh filter it answers none. That tells nothing, so the client pays only when it asks again.
	if q.Quick && !q.Filtered {
		limit.credit(r, len(names))
	}
	return err
}

// checkAdmitted is answer, for names that the client has been charged for. It still owes for any spellings of look-alikes.
func (s *Server) checkAdmitted(r *http.Request, q *check.Inquiry, names []string, results []verdict.Result) error {
	err := q.Check(r.Context(), names, results)
	s.limiterFor(r).owe(r, q.Unfiltered)
	if err == nil {
		return nil
	}
	problem := httpserver.Unavailable("Postgres could not be asked, and the filter cannot answer", err)
	if check.Overloaded(err) {
		return problem.Busy()
	}
	return problem
}

func (s *Server) checkOne(c echo.Context) error {
	name, q, err := s.beginOne(c)
	if err != nil {
		return err
	}
	var results [1]verdict.Result
	if err := s.answer(c, &q, []string{name}, results[:]); err != nil {
		return err
	}
	return s.reply(c, results[0].AppendJSON)
}

// batchSpace is reused from batch to batch, since allocating it would cost each a tenth of its time.
type batchSpace struct {
	names   [verdict.MaxBatch]string
	results [verdict.MaxBatch]verdict.Result
}

func (s *Server) checkMany(c echo.Context) error {
	query, err := parseQuery(c)
	if err != nil {
		return err
	}
	space := s.batches.Get().(*batchSpace)
	defer s.batches.Put(space)
	defer clear(space.names[:]) // the decoder skips a null, which would leave an earlier request's name in its place
	body := verdict.Batch{Names: space.names[:0], Options: query.Options}
	numbers, err := s.readBatch(c.Request(), &body)
	if err != nil {
		return err
	}
	q, err := s.begin(c, body.Options)
	if err != nil {
		return err
	}
	if numbers && q.In.Kind != config.Key {
		return httpserver.Refuse(http.StatusBadRequest, "names has the wrong JSON type: only a key may be a number")
	}
	q.Quick = body.Quick
	results := space.results[:len(body.Names)]
	defer clear(results)
	if err := s.answer(c, &q, body.Names, results); err != nil {
		return err
	}
	if body.Brief || body.Quick {
		return s.reply(c, verdict.Results{Results: results}.AppendBriefJSON)
	}
	return s.reply(c, verdict.Results{Results: results}.AppendJSON)
}

func (s *Server) reply(c echo.Context, appendJSON func([]byte) []byte) error {
	buffer := s.buffers.Get().(*[]byte)
	*buffer = append(appendJSON((*buffer)[:0]), '\n')
	if cap(*buffer) <= maxKeptReply {
		defer s.buffers.Put(buffer)
	}
	response := c.Response()
	if len(*buffer) > bufferedReply {
		response.Header().Set("Content-Length", strconv.Itoa(len(*buffer)))
	}
	response.Header()["Content-Type"] = jsonType
	_, err := response.Write(*buffer)
	return err
}
