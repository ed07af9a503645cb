package watch

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/table"
)

// ruleLife is how long after a reading of the catalogs the confirming query is taken to follow them.
const ruleLife = 2 * time.Second

// QueueReading adds a reading of the catalogs to a batch of look-ups, if this process's last one is
// too old. Their answers count only if they are not Superseded.
func (w *Watch) QueueReading(lookups *pgx.Batch) {
	if time.Since(w.catalogs.Load().at) > ruleLife {
		w.queueDigest(lookups)
	}
}

// Superseded follows a look-up that was answered under the description used. It reports whether the catalogs
// have changed so that there is now another statement to ask instead.
func (w *Watch) Superseded(ctx context.Context, name string, used *table.Namespace) bool {
	if *w.namespaces[name].under.Load() == w.catalogs.Load().digest {
		return w.Deployment().Namespace(name).AsksOtherwise(used)
	}
	return w.Redescribe(ctx, name, used)
}

// ReadCatalogs stands in for QueueReading when look-ups go to another server. Callers share one reading.
func (w *Watch) ReadCatalogs(ctx context.Context) error {
	if time.Since(w.catalogs.Load().at) < ruleLife {
		return nil
	}
	reading := w.reading.DoChan("", func() (any, error) { return w.digest(context.WithoutCancel(ctx), ruleLife) })
	select {
	case read := <-reading:
		return read.Err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Fresh reports whether a namespace's description is known to follow the catalogs as closely as a look-up does.
func (w *Watch) Fresh(name string, described *table.Namespace) bool {
	last := w.catalogs.Load()
	return time.Since(last.at) < ruleLife && *w.namespaces[name].under.Load() == last.digest && w.Deployment().Namespace(name) == described
}

// Freshen returns a description of a namespace that follows the catalogs as closely as a look-up does.
func (w *Watch) Freshen(ctx context.Context, name string) (*table.Namespace, error) {
	ctx, cancel := context.WithTimeout(ctx, primary.QueryTimeout)
	defer cancel()
	err := w.ReadCatalogs(ctx)
	if err != nil {
		return nil, err
	}
	n := w.namespaces[name]
	n.Lock()
	defer n.Unlock()
	if err = ctx.Err(); err == nil && *n.under.Load() != w.catalogs.Load().digest {
		err = w.describe(ctx, name)
	}
	return w.Deployment().Namespace(name), err
}
