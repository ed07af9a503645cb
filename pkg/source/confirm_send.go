package source

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/vacancy/vacancy/internal/postgres/pgsession"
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

// Send runs confirming statements on conn, which must be of one of the DB's pools.
func (w *Watch) Send(ctx context.Context, conn *pgx.Conn, lookups *pgx.Batch) error {
	batch := w.db.prelude(conn)
	if !w.db.pooled {
		if err := w.Source().RenewPlans(ctx, conn); err != nil {
			return err
		}
	}
	batch.QueuedQueries = slices.Concat(batch.QueuedQueries, lookups.QueuedQueries)
	return conn.SendBatch(pgsession.Uncounted(ctx), batch).Close()
}

// Superseded follows a look-up that was answered under the description used. It reports whether the catalogs
// have changed so that there is now another statement to ask instead.
func (w *Watch) Superseded(ctx context.Context, name string, used *Source) bool {
	if *w.namespaces[name].under.Load() == w.catalogs.Load().digest {
		return w.Source().namespaces[name].asksOtherwise(used)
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
func (w *Watch) Fresh(name string, described *Source) bool {
	last := w.catalogs.Load()
	return time.Since(last.at) < ruleLife && *w.namespaces[name].under.Load() == last.digest && w.Source().namespaces[name] == described
}

// Freshen returns a description of a namespace that follows the catalogs as closely as a look-up does.
func (w *Watch) Freshen(ctx context.Context, name string) (*Source, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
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
	return w.Source().namespaces[name], err
}
