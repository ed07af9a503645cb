package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/vacancy/vacancy/pkg/config"
	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/httpserver"
)

const requestTimeout = 30 * time.Second

type adminFlags struct {
	AdminURL   string       `default:"http://127.0.0.1:8081" help:"The admin address of any process in the fleet."`
	AdminToken config.Token `placeholder:"TOKEN" help:"Its --admin-token."`
	JSON       bool         `help:"Print JSON."`
}

func (f adminFlags) client() jsonClient {
	return jsonClient{base: f.AdminURL, token: string(f.AdminToken)}
}

// clientForNames is for the routes that give stored names. An address with no admin token takes the API's for those.
func (f adminFlags) clientForNames(apiToken config.Token) jsonClient {
	return jsonClient{base: f.AdminURL, token: string(cmp.Or(f.AdminToken, apiToken))}
}

// jsonClient speaks to the routes that package client leaves out: the admin's, and signup.
type jsonClient struct{ base, token string }

// send returns the body of a successful response, and otherwise the problem.
func (c jsonClient) send(ctx context.Context, method, path string, body []byte) (io.ReadCloser, error) {
	base, err := url.Parse(c.base)
	if err != nil || base.Host == "" {
		return nil, cure.With(errors.New("--admin-url is not a URL"), "write it as http://host:port")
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
		return nil, cure.With(fmt.Errorf("reach %s: %w", base.Redacted(), errors.Unwrap(err)), "check that Vacancy is running, and --admin-url")
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response.Body, nil
	}
	defer response.Body.Close()
	problem := httpserver.Refuse(response.StatusCode, "%s answered with an error", base.Redacted())
	_ = json.NewDecoder(io.LimitReader(response.Body, 1<<16)).Decode(problem) // else the status says it all
	if problem.Status == http.StatusNotFound {
		return nil, cure.With(problem, "check --admin-url: the public and admin addresses differ")
	}
	return nil, problem
}

func get[A any](ctx context.Context, c jsonClient, path string) (A, error) {
	return exchange[A](ctx, c, http.MethodGet, path, nil)
}

func post[A, Q any](ctx context.Context, c jsonClient, path string, question Q) (answer A, err error) {
	body, err := json.Marshal(question)
	if err != nil {
		return answer, err
	}
	return exchange[A](ctx, c, http.MethodPost, path, body)
}

func exchange[A any](ctx context.Context, c jsonClient, method, path string, body []byte) (answer A, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	reply, err := c.send(ctx, method, path, body)
	if err != nil {
		return answer, err
	}
	defer reply.Close()
	if err := json.NewDecoder(reply).Decode(&answer); err != nil {
		return answer, cure.With(fmt.Errorf("read the answer: %w", err), "check that --admin-url leads to Vacancy")
	}
	return answer, nil
}
