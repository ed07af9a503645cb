package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/vacancy/vacancy/pkg/hint"
	"github.com/vacancy/vacancy/pkg/pace"
	"github.com/vacancy/vacancy/pkg/verdict"
	"github.com/vacancy/vacancy/pkg/web"
)

const requestTimeout = 30 * time.Second

type apiFlags struct {
	URL      string `default:"http://127.0.0.1:8080" help:"The public API."`
	APIToken token  `placeholder:"TOKEN" help:"Its --api-token."`
}

func (f apiFlags) client() client {
	return client{flag: "--url", base: f.URL, token: string(f.APIToken)}
}

type adminFlags struct {
	AdminURL   string `default:"http://127.0.0.1:8081" help:"The admin address of any process in the fleet."`
	AdminToken token  `placeholder:"TOKEN" help:"Its --admin-token."`
	JSON       bool   `help:"Print JSON."`
}

func (f adminFlags) client() client {
	return client{flag: "--admin-url", base: f.AdminURL, token: string(f.AdminToken)}
}

// client speaks to a running Vacancy.
type client struct{ flag, base, token string }

// send returns the body of a successful response, and otherwise the problem.
func (c client) send(ctx context.Context, method, path string, body []byte) (io.ReadCloser, error) {
	base, err := url.Parse(c.base)
	if err != nil || base.Host == "" {
		return nil, hint.With(fmt.Errorf("%s is not a URL", c.flag), "write it as http://host:port")
	}
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimRight(c.base, "/")+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, hint.With(fmt.Errorf("reach %s: %w", base.Redacted(), errors.Unwrap(err)), "check that Vacancy is running, and %s", c.flag)
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response.Body, nil
	}
	defer response.Body.Close()
	problem := web.Refuse(response.StatusCode, "%s answered with an error", base.Redacted())
	_ = json.NewDecoder(io.LimitReader(response.Body, 1<<16)).Decode(problem) // else the status says it all
	seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
	problem.RetryAfter = time.Duration(seconds) * time.Second
	if problem.Status == http.StatusNotFound {
		return nil, hint.With(problem, "check %s: the public and admin addresses differ", c.flag)
	}
	return nil, problem
}

// check returns one result for each name, keeping to the server's rate limit.
func (c client) check(ctx context.Context, names []string, scope string) ([]verdict.Result, error) {
	reply, err := post[verdict.Results](ctx, c, "/v1/check", verdict.Batch{Names: names, Options: verdict.Options{Scope: scope}})
	if limit, ok := errors.AsType[*web.Problem](err); ok && limit.Status == http.StatusTooManyRequests {
		if limit.MaxNames <= 0 || limit.MaxNames >= len(names) {
			pace.Sleep(ctx, max(limit.RetryAfter, time.Second))
			return c.check(ctx, names, scope)
		}
		for part := range slices.Chunk(names, limit.MaxNames) {
			results, err := c.check(ctx, part, scope)
			if err != nil {
				return nil, err
			}
			reply.Results = append(reply.Results, results...)
		}
		return reply.Results, nil
	}
	if err == nil && len(reply.Results) != len(names) {
		err = hint.With(fmt.Errorf("got %d answers for %d names", len(reply.Results), len(names)), "check that %s leads to Vacancy", c.flag)
	}
	return reply.Results, err
}

func get[A any](ctx context.Context, c client, path string) (A, error) {
	return exchange[A](ctx, c, http.MethodGet, path, nil)
}

func post[A, Q any](ctx context.Context, c client, path string, question Q) (answer A, err error) {
	body, err := json.Marshal(question)
	if err != nil {
		return answer, err
	}
	return exchange[A](ctx, c, http.MethodPost, path, body)
}

func exchange[A any](ctx context.Context, c client, method, path string, body []byte) (answer A, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	reply, err := c.send(ctx, method, path, body)
	if err != nil {
		return answer, err
	}
	defer reply.Close()
	if err := json.NewDecoder(reply).Decode(&answer); err != nil {
		return answer, hint.With(fmt.Errorf("read the answer: %w", err), "check that %s leads to Vacancy", c.flag)
	}
	return answer, nil
}
