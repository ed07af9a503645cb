package source

import (
	"context"
	_ "embed"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/vacancy/vacancy/internal/postgres/pgsession"
	"github.com/vacancy/vacancy/pkg/wire"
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

// digestSQL returns the statement for s's tables.
func (s *Source) digestSQL(publication string) string {
	var tables []string
	for _, t := range s.all() {
		tables = append(tables, "("+pgsession.Literal(t.Schema)+", "+pgsession.Literal(t.Name)+")")
	}
	_, statement, _ := strings.Cut(digestSQL, "\nWITH")
	return strings.NewReplacer("@tables", strings.Join(tables, ", "), "@publication", pgsession.Literal(publication)).Replace("WITH" + statement)
}

// queueDigest adds a reading of the catalogs to a batch. The result is set once the batch has run.
func (w *Watch) queueDigest(batch *pgx.Batch) *wire.ID {
	began, result := time.Now(), &wire.ID{}
	batch.Queue(w.Source().digestSQL(w.db.name)).QueryRow(func(row pgx.Row) error {
		var sum []byte
		if err := row.Scan(&sum); err != nil {
			return fmt.Errorf("read the catalogs: %w", err)
		}
		*result = wire.ID(sum)
		w.db.sent.Add(1)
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
