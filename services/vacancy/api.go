package main

import (
	"context"
	"errors"
	"net/http"

	"github.com/vacancy/vacancy/client"
	"github.com/vacancy/vacancy/pkg/config"
	"github.com/vacancy/vacancy/pkg/cure"
)

// apiFlags lead a command to the public API.
type apiFlags struct {
	URL       string       `default:"http://127.0.0.1:8080" help:"The public API."`
	APIToken  config.Token `placeholder:"TOKEN" help:"Its --api-token."`
	Scope     string       `help:"The tenant, if the server has a --scope-column."`
	Namespace string       `help:"The namespace, if the server has several."`
}

// check is the client's CheckAll, with cures that name the flags.
func (f apiFlags) check(ctx context.Context, names []string, options ...client.Option) ([]client.Result, error) {
	api := client.New(f.URL)
	api.Token = string(f.APIToken)
	results, err := api.CheckAll(ctx, names, append(options, client.Scope(f.Scope), client.Namespace(f.Namespace))...)
	switch problem, refused := errors.AsType[*client.Problem](err); {
	case refused && problem.Status == http.StatusNotFound:
		err = cure.With(err, "check --url: the public and admin addresses differ")
	case !refused && err != nil:
		err = cure.With(err, "check that Vacancy is running, and that --url leads to it, as http://host:port")
	}
	return results, err
}
