// Package client asks a Vacancy server whether names are free. It needs only the
// standard library. To check names inside your own process, with no server, use
// the module's root package, which has the same calls.
//
// A Client keeps to the server's limits by itself. It splits large batches, waits
// out a rate limit for as long as the context allows, and tries twice more after a 503.
package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"
)

const (
	maxBatchNames = 1000
	// maxBatchBytes keeps a request under the body limit, however JSON escapes it.
	maxBatchBytes  = 64 << 10
	requestTimeout = 30 * time.Second
	outageRetries  = 2
	longestWait    = 5 * time.Minute
)

// Client is safe for concurrent use. Set its fields before the first call.
type Client struct {
	// Token is the server's --api-token, if it has one.
	Token string
	// HTTP sends the requests. Nil means http.DefaultClient or, with Merge, one that keeps more connections open.
	HTTP *http.Client
	// Merge has calls of Check and Has that are made at the same time share requests, for several times the rate. A
	// lone call waits for nothing. Such requests do not carry the values of any caller's context.
	Merge bool

	baseURL string
	merger  *merger
}

// New returns a client of the public API at baseURL, such as http://127.0.0.1:8080.
func New(baseURL string) *Client {
	return &Client{baseURL: strings.TrimRight(baseURL, "/"), merger: newMerger()}
}

// Check reports whether name is free. A name that is taken, reserved or invalid
// is a Result, and not an error. An error from the server is a *[Problem].
func (c *Client) Check(ctx context.Context, name string, options ...Option) (Result, error) {
	for failures := 0; c.Merge; {
		result, err := c.postMerged(ctx, questionOf(options), name)
		if err == nil {
			return result, nil
		}
		if err := waitToRetry(ctx, err, &failures); err != nil {
			return Result{}, err
		}
	}
	results, err := c.CheckAll(ctx, []string{name}, options...)
	if err != nil {
		return Result{}, err
	}
	return results[0], nil
}

// Has reports whether the table holds a key. False means that it did not, at some moment within the bound. With an
// error, it returns true: a caller that overlooks the error is never told that a key is absent.
func (c *Client) Has(ctx context.Context, key string, options ...Option) (bool, error) {
	r, err := c.Check(ctx, key, options...)
	if err == nil && r.Source == FromPolicy {
		err = fmt.Errorf("%w: %s", ErrInvalid, r.Detail)
	}
	return !r.Available && r.Status != Lookalike, err
}

// CheckAll is Check for any number of names. It answers for all, in order, or for none.
func (c *Client) CheckAll(ctx context.Context, names []string, options ...Option) ([]Result, error) {
	results, most := make([]Result, 0, len(names)), maxBatchNames
	for failures := 0; len(results) < len(names); {
		batch := nextBatch(names[len(results):], most)
		answered, err := c.post(ctx, questionOf(options), batch)
		if err == nil {
			results, failures = append(results, answered...), 0
		} else if limit := tooMany(err, len(batch)); limit > 0 {
			most = limit
		} else if err := waitToRetry(ctx, err, &failures); err != nil {
			return nil, err
		}
	}
	return results, nil
}

// Sync returns once no check that begins later, on any node of the fleet, can miss a commit that returned before the call.
// That usually takes milliseconds, and at most the bound. It needs a Token, and only ctx limits its wait.
func (c *Client) Sync(ctx context.Context) error {
	response, err := c.send(ctx, "/v1/sync", nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var reply struct{ Synced bool }
	if err := json.NewDecoder(response.Body).Decode(&reply); err != nil || !reply.Synced {
		return errors.Join(errors.New("the reply is not Vacancy's"), err)
	}
	return nil
}

// tooMany returns the most names that the server admits, if err is because a request had more, or else 0.
func tooMany(err error, names int) int {
	if problem, refused := errors.AsType[*Problem](err); refused && problem.MaxNames < names {
		return problem.MaxNames
	}
	return 0
}

// waitToRetry returns nil once a request that failed with err should be made again. It counts 503s in failures.
func waitToRetry(ctx context.Context, err error, failures *int) error {
	if errors.Is(err, ErrUnavailable) {
		*failures++
	}
	if problem, refused := errors.AsType[*Problem](err); refused && *failures <= outageRetries {
		return problem.waitOut(ctx)
	}
	return err
}

func nextBatch(names []string, most int) []string {
	n, size := 1, len(names[0])
	for ; n < min(most, len(names)) && size+len(names[n]) <= maxBatchBytes; n++ {
		size += len(names[n])
	}
	return names[:n]
}
