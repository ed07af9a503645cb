package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/fleet/health"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
	"github.com/vacancy/vacancy/pkg/wait"
	"github.com/vacancy/vacancy/services/admin"
)

type statusCommand struct {
	adminFlags
	Watch bool `help:"Show it again every second, until Ctrl-C."`
}

func (c *statusCommand) Run(ctx context.Context) error {
	var outcome error
	for ok := true; ok; ok = c.Watch && wait.Sleep(ctx, time.Second) {
		status, err := get[admin.Status](ctx, c.client(), "/v1/status")
		if c.Watch && ctx.Err() != nil {
			break
		}
		if c.Watch && !c.JSON && isTerminal(os.Stdout) {
			fmt.Print("\x1b[H\x1b[2J")
		}
		outcome = err
		if err != nil {
			if c.Watch {
				fmt.Fprintln(os.Stderr, printable(cure.Line(err)))
			}
			continue
		}
		if err := c.print(status); err != nil {
			return err
		}
		if !status.Healthy {
			outcome = errNo
		}
	}
	return outcome
}

func (c *statusCommand) print(status admin.Status) error {
	if c.JSON {
		return printJSON(status)
	}
	fmt.Printf("%s\n\n", printable(status.Summary))
	t := newColumns()
	if slices.ContainsFunc(status.Namespaces, func(n health.Namespace) bool { return n.Name != "" }) {
		t.row("NAMESPACE", "STATE", "SUMMARY")
		for _, n := range status.Namespaces {
			t.row(cmp.Or(n.Name, "-"), string(n.State), n.Summary)
		}
		t.row()
	}
	if status.Worker.ID != "" {
		t.row("WORKER", "STATE", "RETAINED WAL", "CARRIES", "LAST REBUILD")
		for _, w := range append([]wire.WorkerReport{status.Worker}, status.Standbys...) {
			t.row(w.ID, workerState(w), humanize.IBytes(uint64(max(0, w.RetainedWALBytes))), strconv.FormatUint(w.Carries, 10), lastRebuild(w))
		}
		t.row()
	}
	t.row("NODE", "STATE", "STALENESS", "GENERATION", "NAMES", "MEMORY", "FILL", "FP EXPECTED", "FP OBSERVED", "AVOIDED", "REMEMBERED")
	for _, n := range status.Nodes {
		t.row(n.ID, nodeState(n), staleness(n), strconv.FormatUint(n.Generation, 10), humanize.Comma(int64(n.Names)), humanize.IBytes(n.Bytes),
			percent(n.Fill, n.Fill > 0), percent(n.ExpectedRate, true), percent(n.Checks.FalsePositiveRate()), percent(n.Checks.Avoided()), remembered(n.Cache))
	}
	t.row()
	for _, n := range status.Nodes {
		if !n.Detail.IsZero() {
			t.row(n.ID + ": " + n.Detail.String())
		}
		if n.Lookups != nil && n.Lookups.Unused == "" {
			t.row(strings.TrimSuffix(n.ID+": look-ups go to --lookup-url; "+n.Lookups.Detail.String(), "; "))
		}
	}
	for _, w := range append([]wire.WorkerReport{status.Worker}, status.Standbys...) {
		if !w.Problem.IsZero() {
			t.row(w.ID + ": " + w.Problem.String())
		}
	}
	switch status.Worker.Slot {
	case wire.TemporarySlot:
		t.row("The slot is temporary, so a stop leaves no WAL behind and costs a scan. Setting max_slot_wal_keep_size spares that scan.")
	case wire.PermanentSlot:
		t.row("The slot is permanent, so it keeps WAL while no worker runs, and a restart costs no scan.")
	}
	if w := status.Worker; w.AnyKeys > 0 {
		t.row(w.ID + ": has published " + plural(w.AnyKeys, `"any" key`) + ", for updates that left out a TOASTed name or scope; " +
			"each sends more checks to Postgres until the next rebuild")
	}
	for _, warning := range status.Warnings {
		t.row("warning: " + warning.Text)
	}
	return t.Flush()
}

func nodeState(n wire.NodeReport) string {
	var states []string
	if n.Resting {
		states = append(states, "resting")
	}
	switch {
	case !n.Fresh:
		states = append(states, "stale: "+string(n.Reason))
	case slices.ContainsFunc(n.Namespaces, func(part wire.NamespaceReport) bool { return !part.Fresh }):
		states = append(states, "partly stale")
	case !n.Resting:
		states = append(states, "fresh")
	}
	if !n.Failing.IsZero() {
		states = append(states, "failing")
	}
	state := strings.Join(states, ", ")
	if n.Writer {
		state += " (writer)"
	}
	return state
}

func staleness(n wire.NodeReport) string {
	switch {
	case n.Resting && n.Fresh: // its proof grows old by design, and nothing is answered from it
		return "-"
	case n.StalenessMS == nil:
		return "unknown"
	}
	return fmt.Sprintf("%d ms", *n.StalenessMS)
}

func remembered(cache *wire.CacheReport) string {
	if cache == nil {
		return "-"
	}
	return humanize.Comma(int64(cache.Entries))
}

func workerState(w wire.WorkerReport) string {
	switch {
	case !w.Problem.IsZero():
		return "held up"
	case w.Active:
		return "active"
	}
	return "standby"
}

func lastRebuild(w wire.WorkerReport) string {
	r := w.Rebuilding
	if r == nil && len(w.Rebuilds) == 0 {
		return "-"
	}
	if r == nil {
		r = &w.Rebuilds[len(w.Rebuilds)-1]
	}
	return fmt.Sprintf("generation %d, %s (%s)", r.Generation, r.Phase, cmp.Or(r.Error.String(), r.Blocker, r.Cause))
}

func percent(share float64, known bool) string {
	if !known {
		return "-"
	}
	if share < 0.01 {
		return fmt.Sprintf("%.3f%%", 100*share)
	}
	return fmt.Sprintf("%.1f%%", 100*share)
}
