package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/vacancy/vacancy/client"
	"github.com/vacancy/vacancy/pkg/bus"
	"github.com/vacancy/vacancy/pkg/config"
	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/dev/loadgen"
	"github.com/vacancy/vacancy/pkg/names/verdict"
	"github.com/vacancy/vacancy/pkg/wait"
	"github.com/vacancy/vacancy/services/admin"
)

type benchCommand struct {
	apiFlags
	adminFlags
	Duration    time.Duration `default:"10s" help:"How long to run. Up to 1h."`
	Rate        float64       `placeholder:"N" help:"Requests a second, arriving on schedule however slow the answers. Default: flat out."`
	Connections int           `default:"50" help:"1 to 1,000."`
	Batch       int           `default:"1" help:"Names in each request. 1 to 1,000."`
	Taken       float64       `default:"0.1" help:"The share of names that are drawn from the table."`
	Compare     bool          `help:"Run again without the filter. That sends every check to Postgres."`

	shape string // of each free name
}

// freeShapes are the values of loadgen.Config.FreeShape to try, for names, addresses and each kind of key.
var freeShapes = []string{
	"zzzzzzzzzzzz", "zzzzzzzzzzzz@example.com", "ffffffff-ffff-ffff-ffff-ffffffffffff", "ffffffffffffffff", "-999999999", "-9999", "zzzzzz",
}

// benched is one run's row.
type benched struct {
	Run string `json:"run"`
	loadgen.Result
	// Statements is the whole fleet's count, so other traffic adds to it.
	Statements uint64 `json:"postgres_statements"`
}

func (c *benchCommand) Run(ctx context.Context) error {
	if c.Duration <= 0 || c.Duration > time.Hour {
		return fmt.Errorf("--duration %s is not above 0 and at most 1h", c.Duration)
	}
	if err := config.Between("taken", c.Taken, 0, 1); err != nil {
		return cure.With(err, "write 10%% as 0.1")
	}
	if err := cmp.Or(config.Between("rate", c.Rate, 0, 10_000_000), config.Between("connections", c.Connections, 1, 1000),
		config.Between("batch", c.Batch, 1, verdict.MaxBatch)); err != nil {
		return err
	}
	// One check first, for a shape that is valid here, and for a clear error if there is to be one.
	tried, err := c.check(ctx, freeShapes)
	if err != nil {
		return err
	}
	c.shape = freeShapes[max(0, slices.IndexFunc(tried, func(r client.Result) bool { return r.Status != client.Invalid }))]
	query := url.Values{"scope": {c.Scope}, "namespace": {c.Namespace}}
	taken, err := c.takenNames(ctx, query)
	if err != nil {
		return err
	}
	var runs []benched
	for _, name := range []string{"as configured", "Postgres only"} {
		run, err := c.measure(ctx, name, query, taken)
		if err != nil {
			return err
		}
		runs = append(runs, run)
		if !c.Compare {
			break
		}
		query.Set("max_staleness", "0")
	}
	return c.print(runs)
}

func (c *benchCommand) takenNames(ctx context.Context, query url.Values) ([]string, error) {
	if c.Taken == 0 {
		return nil, nil
	}
	sample, err := get[verdict.Batch](ctx, c.clientForNames(c.APIToken), "/v1/sample?"+query.Encode())
	if err == nil && len(sample.Names) == 0 {
		err = cure.With(errors.New("the table has no names to draw"), "add some, or pass --taken 0")
	}
	return sample.Names, err
}

func (c *benchCommand) measure(ctx context.Context, name string, query url.Values, taken []string) (benched, error) {
	target, err := url.Parse(c.URL)
	if err != nil {
		return benched{}, err
	}
	target.Path, target.RawQuery = strings.TrimRight(target.Path, "/")+"/v1/check", query.Encode()
	before, err := c.statements(ctx)
	if err != nil {
		return benched{}, err
	}
	fmt.Fprintf(os.Stderr, "Running %s for %s.\n", name, c.Duration)
	result, err := loadgen.Run(ctx, loadgen.Config{
		URL: target, Token: string(c.APIToken), Connections: c.Connections, Duration: c.Duration, Rate: c.Rate, Batch: c.Batch, Taken: taken, TakenShare: c.Taken,
		FreeShape: c.shape,
	})
	if err != nil {
		return benched{}, err
	}
	wait.Sleep(ctx, bus.ReportEvery+bus.ReportEvery/4) // for every node's next report
	after, err := c.statements(ctx)
	return benched{name, result, after - min(before, after)}, err
}

func (c *benchCommand) statements(ctx context.Context) (total uint64, err error) {
	status, err := get[admin.Status](ctx, c.client(), "/v1/status")
	for _, n := range status.Nodes {
		total += n.Checks.Statements
	}
	return total, err
}

func (c *benchCommand) print(runs []benched) error {
	if c.JSON {
		return printJSON(runs)
	}
	t := newColumns()
	t.row("RUN", "CHECKS/S", "P50", "P95", "P99", "LOOK-UPS AVOIDED", "BY THE CACHE", "FALSE POSITIVES", "STATEMENTS/CHECK")
	ms := func(value float64) string { return fmt.Sprintf("%.2f ms", value) }
	for _, r := range runs {
		checks := float64(max(r.Checks, 1))
		t.row(r.Run, humanize.Comma(int64(r.ChecksPerSecond)), ms(r.P50MS), ms(r.P95MS), ms(r.P99MS),
			percent(float64(r.Avoided)/checks, r.Checks > 0), percent(float64(r.Remembered)/checks, r.Remembered > 0), fmt.Sprint(r.FalsePositives), fmt.Sprintf("%.4f", float64(r.Statements)/checks))
	}
	for _, r := range runs {
		for _, status := range slices.Sorted(maps.Keys(r.Errors)) {
			t.row(fmt.Sprintf("%s: %s got %d %s.", r.Run, plural(r.Errors[status], "request"), status, http.StatusText(status)))
		}
		if r.Errors[http.StatusTooManyRequests] > 0 {
			t.row("This measured the rate limit. Use a server with --rate-limit 0.")
		}
		if r.Invalid > r.Checks/100 {
			t.row(fmt.Sprintf("%s: the policy refused %s, which were never looked up. Free names are 12 random letters.", r.Run, plural(r.Invalid, "name")))
		}
		if r.ChecksPerSecond < 0.95*c.Rate*float64(c.Batch) {
			t.row(r.Run + ": the rate was not sustained, so the times are mostly queueing.")
		}
	}
	return t.Flush()
}
