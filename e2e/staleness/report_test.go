package staleness

import (
	"fmt"
	"io"
	"slices"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/vacancy/vacancy/internal/rig"
)

// report is the table that a run ends with.
type report struct {
	mu   sync.Mutex
	rows []*row
}

// row sums a fault's runs. Its times are the longest.
type row struct {
	name                                                                         string
	runs, checks, violations, byFilter, remembered, lookalikes, resting, refused int
	fallBack, recover                                                            time.Duration
}

func (r *report) add(name string, tally rig.Tally, began time.Time, recovered time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	at := slices.IndexFunc(r.rows, func(x *row) bool { return x.name == name })
	if at < 0 {
		at, r.rows = len(r.rows), append(r.rows, &row{name: name})
	}
	run := row{
		runs: 1, checks: tally.Checks, violations: len(tally.Violations), byFilter: tally.ByFilter,
		remembered: tally.Remembered, lookalikes: tally.Lookalikes, resting: tally.Resting, refused: tally.Refused, recover: recovered,
	}
	if !tally.FirstFallback.IsZero() {
		run.fallBack = max(tally.FirstFallback.Sub(began), time.Millisecond)
	}
	r.rows[at].absorb(run)
}

func (x *row) absorb(other row) {
	x.runs += other.runs
	x.checks += other.checks
	x.violations += other.violations
	x.byFilter += other.byFilter
	x.remembered += other.remembered
	x.lookalikes += other.lookalikes
	x.resting += other.resting
	x.refused += other.refused
	x.fallBack, x.recover = max(x.fallBack, other.fallBack), max(x.recover, other.recover)
}

// total sums every row.
func (r *report) total() *row {
	r.mu.Lock()
	defer r.mu.Unlock()
	total := &row{name: "all"}
	for _, x := range r.rows {
		total.absorb(*x)
	}
	return total
}

func (r *report) print(w io.Writer) {
	if len(r.rows) == 0 {
		return
	}
	fmt.Fprintf(w, "\nThe bound is %s. Up to two thirds of the names checked are free, and the filter can answer only those.\n\n", bound)
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "FAULT\tRUNS\tCHECKS\tVIOLATIONS\tBY THE FILTER\tBY THE CACHE\tLOOK-ALIKES\tAT REST\t503s\tFELL BACK AFTER\tRECOVERED IN")
	for _, x := range append(r.rows, r.total()) {
		fallBack := "-"
		if x.fallBack > 0 {
			fallBack = fmt.Sprintf("%.2f s", x.fallBack.Seconds())
		}
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%.0f%%\t%d\t%d\t%d\t%d\t%s\t%.2f s\n",
			x.name, x.runs, x.checks, x.violations, 100*float64(x.byFilter)/float64(max(x.checks, 1)),
			x.remembered, x.lookalikes, x.resting, x.refused, fallBack, x.recover.Seconds())
	}
}
