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

// Send runs confirming statements on conn, which must be of one of the DB's pools. If the last reading of the
// catalogs is too old, it makes one in the same round trip. The answers count only if they are not Superseded.
func (w *Watch) Send(ctx context.Context, conn *pgx.Conn, lookups *pgx.Batch) error {
	batch := w.db.prelude(conn)
	if !w.db.pooled {
		if err := w.Source().RenewPlans(ctx, conn); err != nil {
			return err
		}
	}
	if time.Since(w.catalogs.Load().at) > ruleLife {
		w.queueDigest(batch)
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

// ReadCatalogs stands in for the reading that Send would make, when look-ups go to another server.
func (w *Watch) ReadCatalogs(ctx context.Context) error {
	_, err := w.digest(ctx, ruleLife)
	return err
}
