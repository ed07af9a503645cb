// Package httpserver is what the public and admin servers share: handlers return
// errors, one place renders them as RFC 9457 problems, and every connection has
// limits.
package httpserver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/labstack/echo/v4"
	"golang.org/x/time/rate"

	"github.com/vacancy/vacancy/pkg/cure"
)

const (
	maxHeaderBytes = 16 << 10
	maxBodyBytes   = 1 << 20
	drainTimeout   = 15 * time.Second
)

// Problem is an error that the client may see.
type Problem struct {
	Type   string `json:"type"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail,omitempty"`
	Reason string `json:"reason,omitempty"`
	// MaxNames is the largest batch that a rate limit could ever admit.
	MaxNames int `json:"max_names,omitempty"`

	RetryAfter time.Duration `json:"-"`
	cause      error         // for the log only
}

func (p *Problem) Error() string { return fmt.Sprintf("%s (%d %s)", p.Detail, p.Status, p.Title) }

// Refuse returns a problem whose detail is formatted as by fmt.Sprintf.
func Refuse(status int, format string, args ...any) *Problem {
	return &Problem{Type: "about:blank", Title: http.StatusText(status), Status: status, Detail: fmt.Sprintf(format, args...)}
}

// Unavailable returns a 503. The client sees detail, and the log sees cause.
func Unavailable(detail string, cause error) *Problem {
	p := Refuse(http.StatusServiceUnavailable, "%s", detail)
	p.RetryAfter, p.cause = time.Second, cause
	return p
}

// Send makes p the response.
func (p *Problem) Send(w http.ResponseWriter) {
	if p.RetryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int((p.RetryAfter+time.Second-1)/time.Second)))
	}
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(p.Status)
	_ = json.NewEncoder(w).Encode(p) // fails only if the client has gone
}

// NewRouter returns a router that renders errors as problems.
func NewRouter(log *slog.Logger) *echo.Echo {
	e := echo.New()
	// An outage fails every request for the same cause, so the log takes only a sample.
	sometimes := &rate.Sometimes{Interval: 5 * time.Second}
	e.HTTPErrorHandler = func(err error, c echo.Context) {
		p, ok := errors.AsType[*Problem](err)
		if routing, isRouting := errors.AsType[*echo.HTTPError](err); !ok && isRouting {
			p = Refuse(routing.Code, "%s %s is not served here", c.Request().Method, c.Request().URL.EscapedPath())
		} else if !ok {
			p = Unavailable("the request could not be completed", err)
		}
		if p.cause != nil && c.Request().Context().Err() == nil {
			sometimes.Do(func() { log.Warn("answered 503", "route", c.Path(), "error", p.cause) })
		}
		if !c.Response().Committed {
			p.Send(c.Response())
		}
	}
	return e
}

// Bearer returns a request's bearer token, or "".
func Bearer(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return token
	}
	return ""
}

// Listen opens address. flag is the setting to blame.
func Listen(ctx context.Context, flag, address string) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, cure.With(err, "choose a free host:port with %s, or stop what is using this one", flag)
	}
	return listener, nil
}

// IsLoopback reports whether only this machine can reach listener.
func IsLoopback(listener net.Listener) bool {
	address, ok := listener.Addr().(*net.TCPAddr)
	return ok && address.IP.IsLoopback()
}

// Serve serves handler until ctx ends, then lets requests under way finish. With so many
// connections open, the longest idle one is closed for a new one, which waits if none is idle.
func Serve(ctx context.Context, listener net.Listener, connections int, handler http.Handler, log *slog.Logger) error {
	// An answer holds only for a moment, so nothing may cache it.
	noStore, noSniff := []string{"no-store"}, []string{"nosniff"}
	bodies, entrance := new(bodyBudget), newConnLimiter(listener, connections, log)
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			header := w.Header()
			header["Cache-Control"], header["X-Content-Type-Options"] = noStore, noSniff
			if entrance.crowded.Load() {
				header.Set("Connection", "close")
			}
			if r.ContentLength == 0 {
				handler.ServeHTTP(w, r)
			} else {
				bodies.serve(handler, w, r)
			}
		}),
		ConnState:         entrance.note,
		ReadHeaderTimeout: 5 * time.Second,
		ReadTimeout:       10 * time.Second,
		WriteTimeout:      30 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(entrance) }()
	select {
	case err := <-failed:
		return fmt.Errorf("serve %s: %w", listener.Addr(), err)
	case <-ctx.Done():
	}
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	if err := server.Shutdown(drain); err != nil {
		log.Warn("cut off requests that outlasted the drain", "address", listener.Addr())
		return server.Close()
	}
	return nil
}

// Busy marks a 503 that load may have caused, which a signup must not take for an outage.
func (p *Problem) Busy() *Problem {
	p.Reason = "busy"
	return p
}
