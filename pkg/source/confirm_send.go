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
		return w.Source().namespaces[name].confirmSQL != used.confirmSQL
	}
	return w.Redescribe(ctx, name, used)
}

// ReadCatalogs stands in for QueueReading when look-ups go to another server.
func (w *Watch) ReadCatalogs(ctx context.Context) error {
	_, err := w.digest(ctx, ruleLife)
	return err
}
