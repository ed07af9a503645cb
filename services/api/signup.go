package api

import (
	"context"
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/vacancy/vacancy/pkg/check"
	"github.com/vacancy/vacancy/pkg/httpserver"
	"github.com/vacancy/vacancy/pkg/names/verdict"
	"github.com/vacancy/vacancy/pkg/postgres/lookup"
)

func (s *Server) signup(c echo.Context) error {
	if s.Users == nil {
		return httpserver.Refuse(http.StatusNotFound, "signups are served only on Vacancy's own table")
	}
	if err := s.limiterFor(c.Request()).admit(c.Request(), 1, false); err != nil {
		return err
	}
	var body struct {
		Name *string `json:"name"`
		Own  string  `json:"own"`
	}
	if err := httpserver.ReadJSON(c, &body); err != nil {
		return err
	}
	if body.Name == nil {
		return httpserver.Refuse(http.StatusBadRequest, `the body must be JSON such as {"name":"alice"}`)
	}
	if body.Own != "" || c.QueryParam("own") != "" {
		return httpserver.Refuse(http.StatusBadRequest, "own was given, but a signup makes a new row")
	}
	if err := s.limiterFor(c.Request()).admit(c.Request(), 1, true); err != nil {
		return err
	}
	q, err := s.begin(c, verdict.Options{})
	if err != nil {
		return err
	}
	name, broken := q.Policy.Apply(*body.Name)
	if broken != "" {
		p := httpserver.Refuse(http.StatusUnprocessableEntity, "%s", q.Policy.Explain(broken))
		p.Reason = string(broken)
		return p
	}
	if err := s.refuseLookalike(c.Request(), &q, *body.Name); err != nil {
		return err
	}

	// A client that hangs up must not leave us unsure when the commit happened.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.Request().Context()), lookup.Patience)
	defer cancel()
	end, err := s.checker.BeginSignup(ctx, name)
	defer end()
	if err != nil && !s.FailOpen {
		return httpserver.Unavailable("the shared filter could not be told, so nothing was stored", err)
	}
	inserted, err := s.Users.Insert(ctx, name)
	if err != nil {
		return httpserver.Unavailable("Postgres did not confirm the signup: check the name before trying again", err)
	}
	if inserted == 0 {
		p := httpserver.Refuse(http.StatusConflict, "this name is taken")
		p.Reason = string(verdict.Taken)
		return p
	}
	return c.JSON(http.StatusCreated, struct {
		Name       string `json:"name"`
		Normalized string `json:"normalized"`
	}{*body.Name, name})
}

// refuseLookalike does what no unique index can.
func (s *Server) refuseLookalike(r *http.Request, q *check.Inquiry, name string) error {
	if len(q.In.Lookalikes) == 0 {
		return nil
	}
	var results [1]verdict.Result
	if err := s.checkAdmitted(r, q, []string{name}, results[:]); err != nil || results[0].Status != verdict.Lookalike {
		return err
	}
	p := httpserver.Refuse(http.StatusConflict, "this name looks like %q", results[0].Resembles)
	p.Reason = string(verdict.Lookalike)
	return p
}
