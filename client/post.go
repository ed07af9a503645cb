package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"
	"unicode/utf8"
)

// post makes one request. A name that a quick question left unanswered has a Result with no Status.
func (c *Client) post(ctx context.Context, q question, names []string) ([]Result, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	body, err := json.Marshal(struct {
		Names []string `json:"names"`
		Brief bool     `json:"brief"`
		question
	}{names, true, q})
	if err != nil {
		return nil, err
	}
	response, err := c.send(ctx, "/v1/check", body)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return readResults(response.Body, names)
}

// send returns a response of 200, whose body the caller must close.
func (c *Client) send(ctx context.Context, path string, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.baseURL+path, bytes.NewReader(body))
	if err != nil {
		// The parser's own message quotes the URL, password and all.
		return nil, errors.New("the base URL cannot be parsed")
	}
	request.Header.Set("Content-Type", "application/json")
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	response, err := c.httpClient().Do(request)
	if err != nil || response.StatusCode == http.StatusOK {
		return response, err
	}
	defer response.Body.Close()
	return nil, readProblem(response)
}

// entry is one result of a reply.
type entry struct {
	unanswered bool
	*fields    // nil if it has none
}

type fields struct {
	Result
	Normalized  *string
	StalenessMS int64 `json:"staleness_ms"`
}

// UnmarshalJSON allocates nothing for the usual entry, which is empty.
func (e *entry) UnmarshalJSON(text []byte) error {
	e.unanswered = string(text) == "null"
	if e.unanswered || string(text) == "{}" {
		return nil
	}
	return json.Unmarshal(text, &e.fields)
}

// readResults reads a brief reply, in which a result with no status has the outcome of the one before.
func readResults(body io.Reader, names []string) ([]Result, error) {
	reply := struct{ Results []entry }{make([]entry, 0, len(names))}
	if err := json.NewDecoder(body).Decode(&reply); err != nil {
		return nil, fmt.Errorf("read the answer: %w", err)
	}
	if len(reply.Results) != len(names) {
		return nil, fmt.Errorf("got %d answers for %d names", len(reply.Results), len(names))
	}
	results := make([]Result, len(names))
	var outcome Result
	for i, r := range reply.Results {
		switch {
		case r.unanswered:
			outcome = Result{}
			continue
		case r.fields != nil && r.Status != "":
			outcome = r.Result
			outcome.Staleness = time.Duration(r.StalenessMS) * time.Millisecond
		}
		results[i] = outcome
		results[i].Name, results[i].Normalized = names[i], names[i]
		if r.fields != nil && r.Normalized != nil {
			results[i].Normalized = *r.Normalized
		}
		// JSON has replaced the bad bytes, so the server has answered about another name.
		if !utf8.ValidString(names[i]) {
			results[i] = Result{Name: names[i], Status: Invalid, Source: FromPolicy, Reason: "encoding", Detail: "a name must be UTF-8 text"}
		}
	}
	return results, nil
}

func (c *Client) httpClient() *http.Client {
	if c.Merge {
		return cmp.Or(c.HTTP, c.merger.http)
	}
	return cmp.Or(c.HTTP, http.DefaultClient)
}
