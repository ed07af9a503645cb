package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/httpserver"
	"github.com/vacancy/vacancy/pkg/protocol/publish"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
	"github.com/vacancy/vacancy/pkg/wait"
	"github.com/vacancy/vacancy/services/admin"
)

const (
	pollEvery = 25 * time.Millisecond
	// forgottenAfter is how long a worker may sit idle on a ticket before it is
	// taken to have been restarted.
	forgottenAfter = 5 * time.Second
)

type rebuildCommand struct {
	adminFlags
	Timeout           time.Duration `default:"30m" help:"Stop waiting after this long. The rebuild itself goes on."`
	Capacity          *uint64       `placeholder:"N" help:"Make room for at least this many names, now and in later rebuilds. 0 clears an earlier choice."`
	FalsePositiveRate float64       `placeholder:"RATE" help:"Use this rate, until the worker's own setting changes."`

	progress *progress
	ticket   wire.RebuildTicket
	busyAt   time.Time
	awaiting string
	blocked  uint64 // the generation last seen waiting for a transaction
}

// rebuilt is what the command prints.
type rebuilt struct {
	Generation uint64   `json:"generation"`
	Names      uint64   `json:"names"`
	Capacity   uint64   `json:"capacity"`
	Rate       float64  `json:"false_positive_rate"`
	Nodes      []string `json:"nodes"`
	ElapsedMS  int64    `json:"elapsed_ms"`
}

func (c *rebuildCommand) Run(ctx context.Context) error {
	waiting, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	began := time.Now()
	c.progress, c.awaiting = newProgress(), "the worker"
	result, err := c.wait(waiting)
	c.progress.close()
	switch {
	case err == nil:
	case ctx.Err() != nil:
		return cure.With(errors.New("stopped waiting"), "the rebuild goes on by itself; `vacancy status --watch` shows it")
	case waiting.Err() != nil:
		return cure.With(fmt.Errorf("timed out after %s, waiting for %s", c.Timeout, c.awaiting),
			"the rebuild goes on by itself; `vacancy status` says more")
	default:
		return err
	}
	result.ElapsedMS = time.Since(began).Milliseconds()
	if c.JSON {
		return printJSON(result)
	}
	_, err = fmt.Printf("Generation %d is serving on %s: %s names, with room for %s, in %.1f s.\n", result.Generation, plural(len(result.Nodes), "node"),
		humanize.Comma(int64(result.Names)), humanize.Comma(int64(result.Capacity)), float64(result.ElapsedMS)/1000)
	return err
}

// wait makes the request, and follows it through the fleet's status.
func (c *rebuildCommand) wait(ctx context.Context) (rebuilt, error) {
	if err := c.ask(ctx); err != nil {
		return rebuilt{}, err
	}
	for wait.Sleep(ctx, pollEvery) {
		status, err := get[admin.Status](ctx, c.client(), "/v1/status")
		if err != nil {
			return rebuilt{}, err
		}
		worker := status.Worker
		if worker.Snapshot == nil || worker.Snapshot.Header.Generation < c.ticket.Generation {
			if err := c.followScan(ctx, worker); err != nil {
				return rebuilt{}, err
			}
			continue
		}
		c.busyAt = time.Now()
		if swapped, all := c.followSwaps(status.Nodes); all {
			h := worker.Snapshot.Header
			return rebuilt{Generation: h.Generation, Names: h.Names, Capacity: h.Capacity, Rate: h.Rate, Nodes: swapped}, nil
		}
	}
	return rebuilt{}, ctx.Err()
}

func (c *rebuildCommand) ask(ctx context.Context) error {
	request := wire.RebuildRequest{Rate: c.FalsePositiveRate}
	if c.Capacity != nil {
		request.Capacity = max(*c.Capacity, publish.MinCapacity)
	}
	ticket, err := post[wire.RebuildTicket](ctx, c.client(), "/v1/rebuild", request)
	if err == nil {
		c.ticket, c.busyAt = ticket, time.Now()
	}
	return err
}

func (c *rebuildCommand) followScan(ctx context.Context, worker wire.WorkerReport) error {
	failed := slices.DeleteFunc(worker.Rebuilds, func(r wire.Rebuild) bool { return r.Error.IsZero() || r.Generation < c.ticket.Generation })
	if len(failed) >= wire.RebuildTries {
		return fmt.Errorf("the rebuild failed %d times: %s", len(failed), failed[len(failed)-1].Error)
	}
	r := worker.Rebuilding
	switch {
	case !worker.Active || !worker.Problem.IsZero():
		c.awaiting = "a worker (" + cmp.Or(worker.Problem.String(), "none is active") + ")"
	case worker.ID != c.ticket.Worker || r == nil && time.Since(c.busyAt) > forgottenAfter:
		err := c.ask(ctx)
		if problem, ok := errors.AsType[*httpserver.Problem](err); ok && problem.Status == http.StatusServiceUnavailable {
			return nil // the worker has gone, and another will come
		}
		return err
	case r == nil:
		return nil
	case r.Blocker != "":
		// Its text changes every second, with the blocker's age, so only the first is a new step.
		show := c.progress.count
		if c.blocked != r.Generation {
			show = c.progress.step
		}
		c.awaiting, c.busyAt, c.blocked = r.Blocker, time.Now(), r.Generation
		show("waiting for "+r.Blocker, 0, 0)
		return nil
	case r.Generation < c.ticket.Generation:
		c.awaiting = "an earlier scan"
	default:
		c.awaiting, c.busyAt = fmt.Sprintf("the scan (%s, %d of %d rows)", r.Phase, r.Rows, r.Total), time.Now()
		c.progress.step(cmp.Or(phaseLabels[r.Phase], string(r.Phase)+" rows"), int(r.Rows), int(r.Total))
		return nil
	}
	c.busyAt = time.Now()
	c.progress.step("waiting for "+c.awaiting, 0, 0)
	return nil
}

var phaseLabels = map[wire.Phase]string{wire.Waiting: "taking a snapshot", wire.Storing: "storing the filter"}

func (c *rebuildCommand) followSwaps(nodes []wire.NodeReport) (swapped []string, all bool) {
	var laggards []string
	for _, n := range nodes {
		switch {
		case !n.HasFilter():
		// A node whose every namespace is broken has swapped, though it will not be fresh until one is mended.
		case n.Generation >= c.ticket.Generation && (n.Fresh || n.Reason == wire.NotCovered):
			swapped = append(swapped, n.ID)
		default:
			laggards = append(laggards, fmt.Sprintf("%s (generation %d, %s)", n.ID, n.Generation, cmp.Or(string(n.Reason), "fresh")))
		}
	}
	c.awaiting = "these nodes to swap: " + strings.Join(laggards, ", ")
	c.progress.step("nodes swapped", len(swapped), len(swapped)+len(laggards))
	return swapped, len(laggards) == 0
}
