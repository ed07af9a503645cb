package api

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/lookup"
	"github.com/vacancy/vacancy/pkg/namekey"
	"github.com/vacancy/vacancy/pkg/verdict"
	"github.com/vacancy/vacancy/pkg/web"
)

func (s *Server) signup(c echo.Context) error {
	if s.Users == nil {
		return web.Refuse(http.StatusNotFound, "signups are served only on Vacancy's own table")
	}
	if err := s.limiter.foresee(c.Request(), 1); err != nil {
		return err
	}
	var body struct {
		Name *string `json:"name"`
	}
	if err := web.ReadJSON(c, &body); err != nil {
		return err
	}
	if body.Name == nil {
		return web.Refuse(http.StatusBadRequest, `the body must be JSON such as {"name":"alice"}`)
	}
	if err := s.limiter.admit(c.Request(), 1); err != nil {
		return err
	}
	name, broken := s.Policy.Apply(*body.Name)
	if broken != "" {
		p := web.Refuse(http.StatusUnprocessableEntity, "%s", s.Policy.Explain(broken))
		p.Reason = string(broken)
		return p
	}

	h, _ := namekey.Hash(name)
	defer s.signups.begin(h)()
	// A client that hangs up must not leave us unsure when the commit happened.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.Request().Context()), lookup.Patience)
	defer cancel()
	if s.Filter != nil {
		if err := s.Filter.Add(ctx, h); err != nil && !s.FailOpen {
			return web.Unavailable("the shared filter could not be told, so nothing was stored", err)
		}
	}
	inserted, err := s.Users.Insert(ctx, name)
	if err != nil {
		return web.Unavailable("Postgres did not confirm the signup: check the name before trying again", err)
	}
	if inserted == 0 {
		p := web.Refuse(http.StatusConflict, "this name is taken")
		p.Reason = string(verdict.Taken)
		return p
	}
	return c.JSON(http.StatusCreated, struct {
		Name       string `json:"name"`
		Normalized string `json:"normalized"`
	}{*body.Name, name})
}

// signups holds this server's own recent signups. Adding one to the filter is
// not enough, since a swap can bring in a filter that has yet to hear of it.
type signups struct {
	// keep is how long after its insert a name is held. By then, any proof that
	// is within the bound is later than the commit.
	keep time.Duration
	size atomic.Int64

	mu    sync.RWMutex
	names map[bloom.Hash]int
}

func newSignups(bound time.Duration) *signups {
	return &signups{keep: 2 * bound, names: map[bloom.Hash]int{}}
}

// begin holds h until some time after the returned function is called.
func (s *signups) begin(h bloom.Hash) (end func()) {
	s.change(h, 1)
	return func() { time.AfterFunc(s.keep, func() { s.change(h, -1) }) }
}

func (s *signups) change(h bloom.Hash, by int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.names[h] += by; s.names[h] == 0 {
		delete(s.names, h)
	}
	s.size.Store(int64(len(s.names)))
}

func (s *signups) has(h bloom.Hash) bool {
	if s.size.Load() == 0 {
		return false
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.names[h] > 0
}
