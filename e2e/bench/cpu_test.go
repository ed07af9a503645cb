package bench

import (
	"fmt"
	"net/url"
	"os"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/dev/loadgen"
	"github.com/vacancy/vacancy/pkg/names/verdict"
)

const (
	// idleWindow holds two of Vacancy's longest periods. Under traffic, those matter less.
	idleWindow, busyWindow = time.Minute, 30 * time.Second
	// settling outlasts the two minutes for which a new cluster's background writer goes over its buffers,
	// which would cost the youngest cluster more than the one left alone.
	settling  = 130 * time.Second
	restBelow = 20
)

var (
	remembering = []string{"--remember-taken", "100000"}
	resting     = []string{"--rest-below", fmt.Sprint(restBelow)}
)

// subject is one way of answering checks, with a cluster to itself.
type subject struct {
	name   string
	db     *rig.Database
	url    string
	server *rig.Vacancy // nil for the baseline
	rate   float64      // the checks a second that it is asked
	writes float64      // the commits a second on another table

	cpu, wal float64 // in the last window, beyond a cluster left alone: milliseconds and bytes a second
}

// lab has like clusters of a million names, one of which is left alone.
type lab struct {
	b               *testing.B
	original, alone *rig.Database
	taken           []string
	// shortened replaces every window, for a quick look that leaves the page as it is.
	shortened time.Duration
}

func newLab(b *testing.B) *lab {
	l := &lab{b: b, original: filled(b, 1_000_000)}
	if text := os.Getenv("VACANCY_BENCH_WINDOW"); text != "" {
		var err error
		l.shortened, err = time.ParseDuration(text)
		rig.Must(b, err)
	}
	l.taken, l.alone = shuffledNames(l.original), warmCopy(b, l.original)
	return l
}

func (l *lab) plain() *subject {
	db := warmCopy(l.b, l.original)
	return &subject{name: "The plain query", db: db, url: startBaseline(l.b, db.URL, 4)}
}

func (l *lab) serve(name string, flags ...string) *subject {
	db := warmCopy(l.b, l.original)
	v := db.Serve(flags...)
	v.AwaitReport(0)
	return &subject{name: name, db: db, url: v.API + "/v1/check", server: v}
}

// settle waits until the clusters are quiet, or for a quick look only until nodes rest.
func (l *lab) settle() {
	if l.shortened > 0 {
		time.Sleep(15 * time.Second)
		return
	}
	time.Sleep(settling)
}

// measure asks every subject at its rate, all in one window, and records what that cost its cluster.
func (l *lab) measure(window time.Duration, subjects ...*subject) {
	if l.shortened > 0 {
		window = l.shortened
	}
	l.drive(2*time.Second, subjects) // opens connections, and wakes whoever should wake
	alone := &subject{db: l.alone}
	all := append([]*subject{alone}, subjects...)
	// Reading the WAL's position costs CPU, so it is done outside the window.
	for _, s := range all {
		s.wal = -walWritten(s.db)
		s.cpu = -milliseconds(postgresCPU(l.b, s.db))
	}
	elapsed := seconds(func() { l.drive(window, subjects) })
	for _, s := range all {
		s.cpu += milliseconds(postgresCPU(l.b, s.db))
		s.wal += walWritten(s.db)
	}
	for _, s := range subjects {
		s.cpu, s.wal = (s.cpu-alone.cpu)/elapsed, (s.wal-alone.wal)/elapsed
	}
}

func (l *lab) drive(length time.Duration, subjects []*subject) {
	var group errgroup.Group
	for _, s := range subjects {
		if s.writes > 0 {
			group.Go(func() error { return commitEvenly(l.b.Context(), s.db, s.writes, length) })
		}
		if s.rate == 0 {
			continue
		}
		group.Go(func() error {
			target, err := url.Parse(s.url)
			if err != nil {
				return err
			}
			result, err := loadgen.Run(l.b.Context(), loadgen.Config{
				URL: target, Connections: 50, Duration: length, Rate: s.rate, Batch: 1, Taken: l.taken, TakenShare: 0.1, Skew: skew,
			})
			if err == nil && float64(result.Checks) < 0.95*s.rate*length.Seconds() {
				l.b.Errorf("%s answered only %.0f of %g checks a second: %v", s.name, result.ChecksPerSecond, s.rate, result.Errors)
			}
			return err
		})
	}
	time.Sleep(length)
	rig.Must(l.b, group.Wait())
}

// wantReason fails the benchmark if a subject is not in the state that its figure claims.
func (l *lab) wantReason(s *subject, reasons ...verdict.Reason) {
	if got := s.server.Check("a.free.name"); !slices.Contains(reasons, got.Reason) {
		l.b.Errorf("%s, at %g checks a second, gave the reason %q, want one of %q", s.name, s.rate, got.Reason, reasons)
	}
}

func (l *lab) fitToPublish() bool { return l.shortened == 0 && !l.b.Failed() }

func (l *lab) publish(section string, tables ...*table) {
	if !l.fitToPublish() {
		show(tables...)
		return
	}
	publish(l.b, section, tables...)
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func BenchmarkCPUIdle(b *testing.B) {
	const furtherNodes = 4
	l := newLab(b)
	plain := l.plain()
	plain.name, plain.rate = "The plain query, 100 times a second", 100
	awake, cache := l.serve("Awake"), l.serve("Awake, with `--remember-taken`", remembering...)
	postgres, rest := l.serve("`--checker postgres`", "--checker", "postgres"), l.serve("Resting", resting...)
	fleet := &subject{name: fmt.Sprintf("Awake, with %d further nodes", furtherNodes), db: warmCopy(b, l.original)}
	fleet.db.Fleet(rig.NewNATS(b).URL, 1, furtherNodes)
	all := []*subject{plain, awake, cache, fleet, postgres, rest}
	l.settle()
	l.measure(idleWindow, all...)
	l.wantReason(awake, verdict.Absent, verdict.Maybe)
	l.wantReason(rest, verdict.Resting)

	query := plain.cpu / plain.rate
	dailyMB := func(s *subject) float64 { return s.wal * (24 * time.Hour).Seconds() / 1e6 }
	figures := newTable("", "Postgres's CPU, ms/s", "In queries a second", "WAL, MB a day")
	for _, s := range all {
		figures.row(s.name, fmt.Sprintf("%.2f", s.cpu), fmt.Sprintf("%.1f", s.cpu/query), fmt.Sprintf("%.1f", dailyMB(s)))
	}
	eachNode := (fleet.cpu - awake.cpu) / furtherNodes
	figures.row("Each further node", fmt.Sprintf("%.2f", eachNode), fmt.Sprintf("%.1f", eachNode/query), "")
	targets := newTargets()
	inQueries := func(what string, cpu, most float64) {
		targets.add(what+", in queries a second", fmt.Sprintf("%.1f", cpu/query), fmt.Sprint("at most ", most), cpu/query <= most)
	}
	inQueries(awake.name, awake.cpu, 20)
	inQueries(cache.name, cache.cpu, 20)
	inQueries("Each further node", eachNode, 2)
	inQueries(postgres.name, postgres.cpu, 5)
	inQueries(rest.name, rest.cpu, 3)
	targets.add("WAL a day, resting", fmt.Sprintf("%.1f MB", dailyMB(rest)), "under 2 MB", dailyMB(rest) < 2)
	l.publish("idle", figures)
	targets.print()
}

func BenchmarkCPUTraffic(b *testing.B) {
	l := newLab(b)
	plain, forgetful := l.plain(), l.serve("Awake, with no cache")
	awake, rest := l.serve("Awake", remembering...), l.serve("With rest", slices.Concat(remembering, resting)...)
	warm(b, awake.url, l.taken)
	warm(b, rest.url, l.taken)
	l.settle()

	rates, all := []float64{0, 10, 30, 100, 1000}, []*subject{plain, forgetful, awake, rest}
	costs := map[*subject][]float64{}
	figures := newTable("Checks a second", plain.name, forgetful.name, awake.name, rest.name)
	for _, rate := range rates {
		for _, s := range all {
			s.rate = rate
		}
		if rate < restBelow {
			l.measure(idleWindow, all...)
			l.wantReason(rest, verdict.Resting)
		} else {
			l.measure(busyWindow, all...)
			l.wantReason(rest, verdict.Absent, verdict.Maybe)
		}
		cells := []string{whole(rate)}
		for _, s := range all {
			cost := max(s.cpu, 0) // two idle clusters differ by a trifle either way
			costs[s], cells = append(costs[s], cost), append(cells, fmt.Sprintf("%.1f", cost))
		}
		figures.row(cells...)
	}

	targets := newTargets()
	overPlain := func(s *subject, rate float64) float64 {
		i := slices.Index(rates, rate)
		return costs[s][i] / costs[plain][i]
	}
	targets.atMost("Resting ÷ the plain query, at 10 a second", overPlain(rest, 10), 2)
	targets.atMost("Awake ÷ the plain query, at 100 a second", overPlain(awake, 100), 0.3)
	targets.atMost("Awake ÷ the plain query, at 1,000 a second", overPlain(awake, 1000), 0.1)
	targets.figures.row("Break-even, awake", breakEven(rates, costs[awake], costs[plain]))
	targets.figures.row("Break-even, awake with no cache", breakEven(rates, costs[forgetful], costs[plain]))
	l.publish("traffic", figures, targets.figures)
	if l.fitToPublish() {
		lineChart(b, "cpu", "Postgres's CPU, in ms a second, against checks a second", rates,
			line{plain.name, grey, costs[plain]}, line{"Vacancy, awake", blue, costs[awake]},
			line{fmt.Sprint("Vacancy, --rest-below ", restBelow), orange, costs[rest]})
	}
	targets.print()
}

// breakEven tells the rate above which ours costs less than theirs, taking both as straight between the rates measured.
func breakEven(rates, ours, theirs []float64) string {
	for i := 1; i < len(rates); i++ {
		before, after := ours[i-1]-theirs[i-1], ours[i]-theirs[i]
		if after < 0 {
			return whole(rates[i-1]+(rates[i]-rates[i-1])*before/(before-after)) + " checks a second"
		}
	}
	return "over " + whole(slices.Max(rates)) + " checks a second"
}
