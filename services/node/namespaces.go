package node

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/vacancy/vacancy/pkg/bus"
	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/postgres/table"
	"github.com/vacancy/vacancy/pkg/protocol/proof"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
	"github.com/vacancy/vacancy/pkg/wait"
)

// describeNamespaces adds each namespace's state to a report that has the filter's.
func (r *Reporter) describeNamespaces(ctx context.Context, report *wire.NodeReport) {
	var reading proof.Reading
	if r.Filter != nil && report.Reason != wire.Unavailable {
		reading = r.Filter.Lookup(ctx, nil, nil)
	}
	all, failing := r.Watch.Deployment(), *cmp.Or(r.failing.Load(), new(map[string]error))
	for _, name := range all.Names() {
		n := wire.NamespaceReport{Name: name, Fresh: report.Fresh, Reason: report.Reason, Detail: report.Detail, Failing: cure.FaultOf(failing[name])}
		if reading.Coverage != nil && report.Fresh {
			if plan := r.Watch.Plan(all.Namespace(name), reading.Coverage); !plan.Serves() {
				reason, why := r.Watch.WhyUnserved(all.Namespace(name), plan)
				n.Fresh, n.Reason, n.Detail = false, reason, cure.FaultOf(why)
			}
		}
		report.Namespaces = append(report.Namespaces, n)
		report.Failing = cmp.Or(report.Failing, cure.FaultOf(table.InNamespace(name, failing[name])))
	}
	if report.Fresh && !slices.ContainsFunc(report.Namespaces, func(n wire.NamespaceReport) bool { return n.Fresh }) {
		report.Fresh, report.StalenessMS = false, nil
		report.Reason, report.Detail = report.Namespaces[0].Reason, report.Namespaces[0].Detail
	}
}

var (
	errSlow = cure.With(errors.New("not every look-up is answered in time"),
		"read this node's log; raise --lookup-connections if Postgres has room")
	errSomeFail = cure.With(errors.New("some look-ups have just failed"), "read this node's log")
)

// watchLookups finds out whether checks that need Postgres fail, also while no one
// is making any. It rings changed when the answer changes.
func (r *Reporter) watchLookups(ctx context.Context, changed wait.Bell) {
	var before wire.Checks
	var failed int
	var outcomesBefore map[string]error
	for wait.Sleep(ctx, bus.ReportEvery) {
		outcomes, now, failing := r.Ping(), r.Checks(), map[string]error{}
		for name, err := range outcomes {
			switch was, is := checksOf(before, name), checksOf(now, name); {
			case err != nil:
				failing[name] = r.Explain(r.Watch.Deployment().Namespace(name), err)
			case outcomesBefore[name] != nil: // whatever has failed since was the end of that fault
			case is.TimedOut > was.TimedOut:
				failing[name] = errSlow
			case is.Unanswered > was.Unanswered:
				failing[name] = errSomeFail
			}
		}
		before, outcomesBefore = now, outcomes
		r.failing.Store(&failing)
		if len(failing) != failed {
			changed.Ring()
		}
		failed = len(failing)
	}
}

func checksOf(checks wire.Checks, namespace string) wire.Checks {
	if namespace == "" {
		return checks
	}
	return checks.Namespaces[namespace]
}
