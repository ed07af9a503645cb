package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"slices"

	"github.com/vacancy/vacancy/client"
	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/names/verdict"
)

// batchBytes bounds the names that are read before any is answered.
const batchBytes = 64 << 10

type checkCommand struct {
	Names []string `arg:"" optional:"" name:"name" help:"The names to check."`
	File  string   `placeholder:"FILE" help:"Check the names in a file, or - for standard input."`
	listFlags
	apiFlags
	Exclude string `placeholder:"ID" help:"Leave out the row with this id, if the server has an --id-column."`
	Own     string `placeholder:"NAME" help:"Leave out the row that has this name now."`
	Stored  bool   `help:"The names are in the table already: report each that imitates another, if the server has --lookalikes."`
	JSON    bool   `help:"Print a JSON object for each name."`

	counts  map[verdict.Status]int
	refused bool
}

func (c *checkCommand) Run(ctx context.Context) (err error) {
	if c.File == "" && slices.Equal(c.Names, []string{"-"}) {
		c.File, c.Names = "-", nil
	}
	c.counts = map[verdict.Status]int{}
	switch {
	case (c.File == "") == (len(c.Names) == 0):
		return cure.With(errors.New("give either names or --file"), "try `vacancy check alice bob`")
	case c.File == "" && c.listFlags != listFlags{}:
		return errNoList
	case c.File == "":
		err = c.checkAll(ctx, slices.Values(c.Names), func() {})
	default:
		err = c.checkFile(ctx)
	}
	if err == nil && c.refused {
		return errNo
	}
	return err
}

func (c *checkCommand) checkFile(ctx context.Context) error {
	list, err := c.openList(c.File)
	if err != nil {
		return err
	}
	defer list.close()
	progress := list.showProgress
	if isTerminal(os.Stdout) {
		progress = func() {} // the answers themselves show it
	}
	if err := c.checkAll(ctx, list.Names(), progress); err != nil {
		return err
	}
	if list.Count == 0 {
		return list.Err()
	}
	list.summarize()
	var rarer string
	for _, status := range []verdict.Status{verdict.Held, verdict.Lookalike} {
		if n := c.counts[status]; n > 0 {
			rarer += fmt.Sprintf(" %d %s,", n, status)
		}
	}
	fmt.Fprintf(os.Stderr, "%d available, %d taken,%s %d reserved, %d invalid.\n",
		c.counts[verdict.Available], c.counts[verdict.Taken], rarer, c.counts[verdict.Reserved], c.counts[verdict.Invalid])
	return list.Err()
}

func (c *checkCommand) checkAll(ctx context.Context, names iter.Seq[string], progress func()) error {
	var batch []string
	var size int
	for name := range names {
		progress()
		batch, size = append(batch, name), size+len(name)
		if len(batch) < verdict.MaxBatch && size < batchBytes {
			continue
		}
		if err := c.checkBatch(ctx, batch); err != nil {
			return err
		}
		batch, size = nil, 0
	}
	return c.checkBatch(ctx, batch)
}

func (c *checkCommand) checkBatch(ctx context.Context, names []string) error {
	options := []client.Option{client.Exclude(c.Exclude), client.Own(c.Own)}
	if c.Stored {
		options = append(options, client.Stored())
	}
	results, err := c.check(ctx, names, options...)
	if err != nil {
		return err
	}
	t := newColumns()
	for _, answer := range results {
		r := verdict.Result{
			Name: answer.Name, Normalized: answer.Normalized, Available: answer.Available, Status: verdict.Status(answer.Status),
			Source: verdict.Source(answer.Source), Reason: verdict.Reason(answer.Reason), StalenessMS: answer.Staleness.Milliseconds(),
			Detail: answer.Detail, Resembles: answer.Resembles,
		}
		c.counts[r.Status]++
		c.refused = c.refused || r.Status == verdict.Lookalike || !r.Available && !c.Stored
		note := r.Detail
		if r.Resembles != "" {
			note = "resembles " + r.Resembles
		}
		if !c.JSON {
			t.row(r.Name, string(r.Status), fmt.Sprintf("%s: %s", r.Source, r.Reason), note)
		} else if err := printJSON(r); err != nil {
			return err
		}
	}
	return t.Flush()
}
