package watch

import (
	"context"
	_ "embed"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/vacancy/vacancy/pkg/postgres/catalog"
	"github.com/vacancy/vacancy/pkg/postgres/pgsession"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/table"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// Descriptions, source ids and cache ids are dear to read, and seldom change. One cheap statement
// digests all that they rest on, and whoever in the process sends it shares the reading with the rest.

//go:embed digest.sql
var digestSQL string

// catalogs is one reading of the digest.
type catalogs struct {
	digest wire.ID
	at     time.Time // just before it was read
	// vouched is when the active worker last said that it reads the same. A report can be late, so this
	// spares only the readings that keep health up to date, and never one that an answer rests on.
	vouched time.Time
}

// digestStatement returns the statement for s's tables.
func digestStatement(s *table.Deployment, publication string) string {
	var tables []string
	for _, t := range s.All() {
		tables = append(tables, "("+table.Literal(t.Schema)+", "+table.Literal(t.Name)+")")
	}
	_, statement, _ := strings.Cut(digestSQL, "\nWITH")
	return strings.NewReplacer("@tables", strings.Join(tables, ", "), "@publication", table.Literal(publication)).Replace("WITH" + statement)
}

// queueDigest adds a reading of the catalogs to a batch. The result is set once the batch has run.
func (w *Watch) queueDigest(batch *pgx.Batch) *wire.ID {
	began, result := time.Now(), &wire.ID{}
	batch.Queue(digestStatement(w.Deployment(), w.db.Name())).QueryRow(func(row pgx.Row) error {
		var sum []byte
		if err := row.Scan(&sum); err != nil {
			return fmt.Errorf("read the catalogs: %w", err)
		}
		*result = wire.ID(sum)
		w.db.Sent().Add(1)
		w.storing.Lock()
		defer w.storing.Unlock()
		if last := w.catalogs.Load(); began.After(last.at) {
			w.catalogs.Store(&catalogs{*result, began, began})
			if last.digest != *result {
				w.changed.Ring()
			}
		}
		return nil
	})
	return result
}

// digest returns a reading of the catalogs that is no older than maxAge.
func (w *Watch) digest(ctx context.Context, maxAge time.Duration) (wire.ID, error) {
	if last := w.catalogs.Load(); time.Since(last.at) < maxAge {
		return last.digest, nil
	}
	err := w.db.ReadPrimary(pgsession.Uncounted(ctx), func(ctx context.Context, conn *pgx.Conn) error {
		batch := &pgx.Batch{}
		w.queueDigest(batch)
		return conn.SendBatch(ctx, batch).Close()
	})
	return w.catalogs.Load().digest, err
}

// RecentDigest returns the digest that this process has just read, for the fleet to Hear, or else the zero id.
func (w *Watch) RecentDigest() wire.ID {
	if last := w.catalogs.Load(); time.Since(last.at) < watchEvery {
		return last.digest
	}
	return wire.ID{}
}

// Hear takes the active worker's RecentDigest. While that is this process's too, it need not read its own. One
// that differs for good, as with other tables or another server, changes nothing; a new one brings a reading at once.
func (w *Watch) Hear(digest wire.ID) {
	w.storing.Lock()
	defer w.storing.Unlock()
	known := *w.catalogs.Load()
	switch digest {
	case wire.ID{}:
		return
	case known.digest:
		known.vouched = time.Now()
	case w.heard:
	default:
		known.vouched = time.Time{}
		defer w.changed.Ring()
	}
	w.heard = digest
	w.catalogs.Store(&known)
}

// The digest can return to an earlier value, as when an index is created and dropped. So a reading is
// never filed under a digest that was read before or after it, but under the one of its own snapshot.

// read makes a reading of the catalogs, and returns the digest to file it under.
func (w *Watch) read(ctx context.Context, read func(catalog.Reader) error) (under wire.ID, err error) {
	ctx, cancel := context.WithTimeout(ctx, primary.QueryTimeout)
	defer cancel()
	err = catalog.InSnapshot(ctx, w.db, func(in catalog.Reader) error {
		batch := &pgx.Batch{}
		digest := w.queueDigest(batch)
		if err := in.SendBatch(pgsession.Uncounted(ctx), batch).Close(); err != nil {
			return err
		}
		under = *digest
		return read(in)
	})
	return under, err
}
