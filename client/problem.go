package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"
)

// A [Problem] is one of these to [errors.Is], by its status.
var (
	ErrBadRequest   = errors.New("the request is malformed")      // 400 or 413, as for a missing scope
	ErrUnauthorized = errors.New("the token is missing or wrong") // 401
	ErrRateLimited  = errors.New("over the rate limit")           // 429
	ErrUnavailable  = errors.New("the server cannot answer now")  // 503: the name may or may not be free
)

// ErrInvalid means that Has was given a value that the column could not hold.
var ErrInvalid = errors.New("the value is invalid")

// Problem is a refusal by the server, or by a proxy in front of it.
type Problem struct {
	Status int    `json:"-"` // the HTTP status
	Detail string `json:"detail"`
	// MaxNames is the largest batch that the rate limit could ever admit, if this was larger.
	MaxNames int `json:"max_names"`
	// RetryAfter is how long the server asked to be left alone, if it did.
	RetryAfter time.Duration `json:"-"`
}

// Error gives the detail and the status.
func (p *Problem) Error() string {
	return fmt.Sprintf("%s (%d %s)", cmp.Or(p.Detail, "the server answered with an error"), p.Status, http.StatusText(p.Status))
}

// Is matches the error that stands for p's status.
func (p *Problem) Is(target error) bool {
	return target != nil && target == map[int]error{
		http.StatusBadRequest: ErrBadRequest, http.StatusRequestEntityTooLarge: ErrBadRequest, http.StatusUnauthorized: ErrUnauthorized,
		http.StatusTooManyRequests: ErrRateLimited, http.StatusServiceUnavailable: ErrUnavailable,
	}[p.Status]
}

func readProblem(response *http.Response) *Problem {
	p := &Problem{Status: response.StatusCode}
	_ = json.NewDecoder(io.LimitReader(response.Body, 1<<16)).Decode(p) // else the status says it all
	after := response.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(after, 10, 32); err == nil {
		p.RetryAfter = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(after); err == nil {
		p.RetryAfter = max(0, time.Until(at))
	}
	return p
}

// waitOut returns nil once it is time to try again, and p if that would be in vain
// or too late.
func (p *Problem) waitOut(ctx context.Context) error {
	wait := max(p.RetryAfter, time.Second)
	deadline, limited := ctx.Deadline()
	if !p.Is(ErrRateLimited) && !p.Is(ErrUnavailable) || wait > longestWait || limited && time.Until(deadline) < wait {
		return p
	}
	select {
	case <-time.After(wait):
		return nil
	case <-ctx.Done():
		return errors.Join(p, ctx.Err())
	}
}
