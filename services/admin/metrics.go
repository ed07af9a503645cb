package admin

import (
	"context"
	"math"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/vacancy/vacancy/pkg/fleet/health"
	"github.com/vacancy/vacancy/pkg/names/verdict"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// collector exports the fleet's health and this process's own roles, as they are at each scrape. It is
// unchecked, since which metrics there are depends on those roles.
type collector struct{ *Server }

func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	m := metrics{out: out}
	m.gauge("nats_connected", "Whether this process is connected to NATS.", truth(c.Bus.Err() == nil))
	m.fleet(c.status())
	var ownStatements uint64
	for _, report := range c.OwnNodes {
		n := report(context.Background())
		ownStatements += n.OwnStatements
		m.with("node", n.ID).node(n)
		if n.AnswersChecks() {
			m.checks(n.Checks)
		}
		if n.Lookups != nil {
			m.lookups(*n.Lookups)
		}
	}
	m.counter("own_statements_total", "Statements that this process sent to Postgres for itself: all but look-ups.", ownStatements)
	if c.OwnWorker != nil {
		m.worker(c.OwnWorker())
	}
}

func (m metrics) fleet(status Status) {
	for _, state := range health.States() {
		m.with("state", string(state)).
			gauge("fleet_state", "1 for the state of the whole fleet, as this process hears it.", truth(state == status.State))
		for _, n := range status.Namespaces {
			m.with("namespace", n.Name).with("state", string(state)).
				gauge("namespace_state", "1 for the state of a namespace, as this process hears it.", truth(state == n.State))
		}
	}
	for _, code := range health.Codes() {
		warns := slices.ContainsFunc(status.Warnings, func(w health.Warning) bool { return w.Code == code })
		m.with("code", string(code)).gauge("fleet_warning", "Whether status has this warning.", truth(warns))
	}
}

func (m metrics) node(n wire.NodeReport) {
	staleness := math.Inf(1)
	if n.StalenessMS != nil {
		staleness = seconds(*n.StalenessMS)
	}
	m.gauge("node_fresh", "Whether the node's proof is within the bound or, at rest, its last token came back within it.", truth(n.Fresh))
	m.gauge("node_resting", "Whether traffic is so low that the node sends few tokens, and its checks go to Postgres.", truth(n.Resting))
	m.gauge("node_staleness_seconds", "The age of the node's proof; +Inf if it has none.", staleness)
	if n.LagMS != nil {
		m.gauge("node_replication_lag_seconds", "How long the node's latest token took to come back through the WAL.", seconds(*n.LagMS))
	}
	if n.CurrentLagMS != nil {
		m.gauge("node_current_lag_seconds", "The replication lag or, if that is longer, how long a later token has been away.", seconds(*n.CurrentLagMS))
	}
	m.gauge("node_max_staleness_seconds", "The bound.", seconds(n.BoundMS))
	if !n.Fresh {
		m.with("reason", string(n.Reason)).gauge("node_stale_reason", "1, with the reason, while the node is stale.", 1)
	}
	if !n.HasFilter() {
		return
	}
	m.gauge("filter_generation", "The generation of the filter in service.", float64(n.Generation))
	m.gauge("filter_names", "Names in the filter, deleted ones included.", float64(n.Names))
	m.gauge("filter_capacity_names", "Names that the filter was sized for.", float64(n.Capacity))
	m.gauge("filter_size_bytes", "The size of the filter.", float64(n.Bytes))
	m.gauge("filter_fill_ratio", "The share of the filter's bits that are set.", n.Fill)
	m.gauge("filter_expected_false_positive_ratio", "The false-positive rate that those bits imply.", n.ExpectedRate)
	if n.Cache != nil {
		m.gauge("cache_entries", "Taken names remembered.", float64(n.Cache.Entries))
		m.gauge("cache_capacity_entries", "The most that may be.", float64(n.Cache.Capacity))
	}
	if n.Checker != wire.MemoryChecker {
		m.gauge("filter_writer", "Whether the node holds the lease on the filter in Redis.", truth(n.Writer))
	}
}

func (m metrics) answers(c wire.Checks) {
	for _, reason := range verdict.Reasons() {
		m.with("source", string(reason.Source())).with("reason", string(reason)).
			counter("checks_total", "Names answered, by who answered and why.", c.ByReason[string(reason)])
	}
	m.counter("unanswered_checks_total", "Names that got a 503.", c.Unanswered)
	m.counter("false_positives_total", "Names that the filter called maybe, and Postgres called free.", c.FalsePositives)
}

func (m metrics) checks(c wire.Checks) {
	for name, part := range c.Namespaces {
		m.with("namespace", name).answers(part)
	}
	if len(c.Namespaces) == 0 {
		m.answers(c)
	}
	m.counter("postgres_statements_total", "Confirming queries, each for any number of names.", c.Statements)
	m.counter("audits_total", "Answers of the filter that were checked again in Postgres.", c.Audited)
	m.counter("audit_misses_total", "Stored names that the audit found missing from the filter.", c.AuditMisses)
}

func (m metrics) lookups(l wire.LookupReport) {
	const help = "Names asked of Postgres, by the server that was asked last."
	m.with("server", "lookup_url").counter("lookups_total", help, l.ByURL)
	m.with("server", "primary").counter("lookups_total", help, l.ByPrimary)
	if l.Unused != "" {
		m.with("reason", l.Unused).gauge("lookup_url_unused", "1, with the reason, while look-ups go to the primary instead.", 1)
	}
}

func (m metrics) worker(w wire.WorkerReport) {
	m.gauge("worker_active", "Whether this worker holds the slot.", truth(w.Active))
	m.gauge("worker_held_up", "Whether something stops this worker or its probes; status says what.", truth(!w.Problem.IsZero()))
	m.gauge("slot_retained_bytes", "WAL that Postgres keeps for the slot.", float64(w.RetainedWALBytes))
	if w.BehindBytes != nil {
		m.gauge("slot_behind_bytes", "WAL past the slot's confirmed position.", float64(*w.BehindBytes))
	}
	m.gauge("slot_uncapped", "Whether a failover slot can keep any amount of WAL.", truth(w.Uncapped))
	m.gauge("rebuild_in_progress", "Whether this worker is rebuilding.", truth(w.Rebuilding != nil))
	m.counter("rebuilds_total", "Scans begun.", w.Scans)
	m.counter("rebuild_failures_total", "Scans that failed or gave way.", w.FailedScans)
	m.counter("carries_total", "Filters carried over a restart or failover, with no scan.", w.Carries)
	m.counter("checkpoints_total", "Checkpoints stored.", w.Checkpoints)
	m.counter("stream_restarts_total", "Slots given up because the stream could not go on.", w.Restarts)
	m.counter("probes_total", "Probes written to the WAL.", w.Probes)
	m.counter("published_names_total", "Names published to the stream.", w.Published)
	m.counter("any_keys_total", `Keys published with "any" for a name or scope that an update left out.`, w.AnyKeys)
	if n := len(w.Rebuilds); n > 0 {
		m.gauge("rebuild_last_duration_seconds", "How long this worker's last scan took.", seconds(w.Rebuilds[n-1].ElapsedMS))
	}
	if w.Snapshot != nil {
		m.gauge("filter_target_false_positive_ratio", "The false-positive rate that the announced filter was sized for.",
			w.Snapshot.Header.Rate)
	}
}

// metrics emits values under some labels.
type metrics struct {
	out           chan<- prometheus.Metric
	names, values []string
}

func (m metrics) with(name, value string) metrics {
	return metrics{m.out, append([]string{name}, m.names...), append([]string{value}, m.values...)}
}

func (m metrics) gauge(name, help string, value float64) {
	m.emit(name, help, prometheus.GaugeValue, value)
}

func (m metrics) counter(name, help string, value uint64) {
	m.emit(name, help, prometheus.CounterValue, float64(value))
}

func (m metrics) emit(name, help string, kind prometheus.ValueType, value float64) {
	m.out <- prometheus.MustNewConstMetric(prometheus.NewDesc("vacancy_"+name, help, m.names, nil), kind, value, m.values...)
}

func seconds(ms int64) float64 { return float64(ms) / 1000 }

func truth(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
