package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"

	"github.com/vacancy/vacancy/pkg/config"
	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/services/admin"
)

type verifyCommand struct {
	adminFlags
	APIToken config.Token `placeholder:"TOKEN" help:"With no --admin-token, a token of the API, to list missing names that need one."`
}

func (c *verifyCommand) Run(ctx context.Context) error {
	result, err := c.follow(ctx)
	if err != nil {
		return err
	}
	if result.Error != "" {
		return errors.New("verify: " + result.Error)
	}
	if err := c.print(result); err != nil {
		return err
	}
	if slices.ContainsFunc(result.Nodes, func(n admin.VerifiedNode) bool { return n.Missing > 0 }) {
		fmt.Fprintln(os.Stderr, "hint: run `vacancy rebuild` now: until then, those names are reported available")
		return errNo
	}
	if slices.ContainsFunc(result.Nodes, func(n admin.VerifiedNode) bool { return n.Unverified != "" }) {
		return cure.With(errors.New("not every node could be verified in full"), "run `vacancy status` to see why")
	}
	return nil
}

func (c *verifyCommand) follow(ctx context.Context) (admin.Verification, error) {
	body, err := c.clientForNames(c.APIToken).send(ctx, http.MethodPost, "/v1/verify", nil)
	if err != nil {
		return admin.Verification{}, err
	}
	defer body.Close()
	progress := newProgress()
	defer progress.close()
	for lines := json.NewDecoder(body); ; {
		var line admin.Verification
		if err := lines.Decode(&line); err != nil {
			return line, fmt.Errorf("the verification was cut off: %w", err)
		}
		if line.Done {
			return line, nil
		}
		progress.count("names verified", int(line.Names), 0)
	}
}

func (c *verifyCommand) print(result admin.Verification) error {
	if c.JSON {
		return printJSON(result)
	}
	t := newColumns()
	for _, n := range result.Nodes {
		switch {
		case n.Missing > 0 && len(n.Examples) == 0:
			t.row(n.ID, fmt.Sprintf("LACKS %d of %s; to list some, give --api-token", n.Missing, plural(result.Names, "name")))
		case n.Missing > 0:
			t.row(n.ID, fmt.Sprintf("LACKS %d of %s, such as %q", n.Missing, plural(result.Names, "name"), n.Examples))
		case n.Unverified == "":
			t.row(n.ID, "holds all "+plural(result.Names, "name"))
		case n.Shown > 0:
			t.row(n.ID, "holds the "+plural(n.Shown, "name")+" that it was shown")
		}
		if n.Unverified != "" {
			t.row(n.ID, "not verified: "+n.Unverified)
		}
	}
	return t.Flush()
}
