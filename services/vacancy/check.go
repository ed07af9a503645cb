package main

import (
	"context"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/vacancy/vacancy/pkg/verdict"
)

type checkCommand struct {
	Names []string `arg:"" name:"name" help:"The names to check."`
	apiFlags
	Scope string `help:"The tenant, if the server has a --scope-column."`
	JSON  bool   `help:"Print a JSON object for each name."`
}

func (c *checkCommand) Run(ctx context.Context) error {
	var outcome error
	for names := range slices.Chunk(c.Names, verdict.MaxBatch) {
		if i := slices.IndexFunc(names, func(name string) bool { return !utf8.ValidString(name) }); i >= 0 {
			return fmt.Errorf("name %q is not UTF-8 text", names[i])
		}
		reply, err := post[verdict.Results](ctx, c.client(), "/v1/check", verdict.Batch{Names: names, Options: verdict.Options{Scope: c.Scope}})
		if err != nil {
			return err
		}
		if err := c.print(reply.Results); err != nil {
			return err
		}
		if slices.ContainsFunc(reply.Results, func(r verdict.Result) bool { return !r.Available }) {
			outcome = errNo
		}
	}
	return outcome
}

func (c *checkCommand) print(results []verdict.Result) error {
	t := newTable()
	for _, r := range results {
		if c.JSON {
			if err := printJSON(r); err != nil {
				return err
			}
			continue
		}
		t.row(r.Name, string(r.Status), fmt.Sprintf("%s: %s", r.Source, r.Reason), r.Detail)
	}
	return t.Flush()
}
