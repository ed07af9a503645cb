// Package client asks a Vacancy server whether names are free. It needs only the
// standard library. To check names inside your own process, with no server, use
// the module's root package, which has the same two calls.
//
// A Client keeps to the server's limits by itself. It splits large batches, waits
// out a rate limit for as long as the context allows, and tries twice more after a 503.
package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"
	"unicode/utf8"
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
	// HTTP sends the requests. Nil means http.DefaultClient.
	HTTP *http.Client

	baseURL string
}

// New returns a client of the public API at baseURL, such as http://127.0.0.1:8080.
func New(baseURL string) *Client { return &Client{baseURL: strings.TrimRight(baseURL, "/")} }

// Check reports whether name is free. A name that is taken, reserved or invalid
// is a Result, and not an error. An error from the server is a *[Problem].
func (c *Client) Check(ctx context.Context, name string, options ...Option) (Result, error) {
	results, err := c.CheckAll(ctx, []string{name}, options...)
	if err != nil {
		return Result{}, err
	}
	return results[0], nil
}

// CheckAll is Check for any number of names. It answers for all, in order, or for none.
func (c *Client) CheckAll(ctx context.Context, names []string, options ...Option) ([]Result, error) {
	var q question
	for _, o := range options {
		o.apply(&q)
	}
	results, most := make([]Result, 0, len(names)), maxBatchNames
	for failures := 0; len(results) < len(names); {
		q.Names = nextBatch(names[len(results):], most)
		answered, err := c.post(ctx, q)
		problem, refused := errors.AsType[*Problem](err)
		switch {
		case err == nil:
			results, failures = append(results, answered...), 0
		case !refused:
			return nil, err
		case 0 < problem.MaxNames && problem.MaxNames < len(q.Names):
			most = problem.MaxNames
		default:
			if errors.Is(err, ErrUnavailable) {
				failures++
			}
			if failures > outageRetries {
				return nil, err
			}
			if err := problem.waitOut(ctx); err != nil {
				return nil, err
			}
		}
	}
	return results, nil
}

func nextBatch(names []string, most int) []string {
	n, size := 1, len(names[0])
	for ; n < min(most, len(names)) && size+len(names[n]) <= maxBatchBytes; n++ {
		size += len(names[n])
	}
	return names[:n]
}

// post makes one request.
func (c *Client) post(ctx context.Context, q question) ([]Result, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	body, err := json.Marshal(q)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.baseURL+"/v1/check", bytes.NewReader(body))
	if err != nil {
		// The parser's own message quotes the URL, password and all.
		return nil, errors.New("the base URL cannot be parsed")
	}
	request.Header.Set("Content-Type", "application/json")
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	response, err := cmp.Or(c.HTTP, http.DefaultClient).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, readProblem(response)
	}
	var reply struct {
		Results []struct {
			Result
			StalenessMS int64 `json:"staleness_ms"`
		}
	}
	if err := json.NewDecoder(response.Body).Decode(&reply); err != nil {
		return nil, fmt.Errorf("read the answer: %w", err)
	}
	if len(reply.Results) != len(q.Names) {
		return nil, fmt.Errorf("got %d answers for %d names", len(reply.Results), len(q.Names))
	}
	results := make([]Result, len(q.Names))
	for i, r := range reply.Results {
		results[i] = r.Result
		results[i].Name, results[i].Staleness = q.Names[i], time.Duration(r.StalenessMS)*time.Millisecond
		// JSON could carry only a look-alike, so that answer is about another name.
		if !utf8.ValidString(q.Names[i]) {
			results[i] = Result{Name: q.Names[i], Status: Invalid, Source: FromPolicy, Reason: "encoding", Detail: "a name must be UTF-8 text"}
		}
	}
	return results, nil
}
