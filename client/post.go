package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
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
		question
	}{names, q})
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
	response, err := c.httpClient().Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, readProblem(response)
	}
	type answer struct {
		Result
		StalenessMS int64 `json:"staleness_ms"`
	}
	reply := struct{ Results []answer }{make([]answer, 0, len(names))}
	if err := json.NewDecoder(response.Body).Decode(&reply); err != nil {
		return nil, fmt.Errorf("read the answer: %w", err)
	}
	if len(reply.Results) != len(names) {
		return nil, fmt.Errorf("got %d answers for %d names", len(reply.Results), len(names))
	}
	results := make([]Result, len(names))
	for i, r := range reply.Results {
		results[i] = r.Result
		results[i].Name, results[i].Staleness = names[i], time.Duration(r.StalenessMS)*time.Millisecond
		// JSON could carry only a look-alike, so that answer is about another name.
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
