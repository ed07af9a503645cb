package scan

import (
	"errors"
	"fmt"

	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/postgres/table"
	"github.com/vacancy/vacancy/pkg/protocol/columnkey"
	"github.com/vacancy/vacancy/pkg/protocol/directory"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
	"github.com/vacancy/vacancy/pkg/wait"
)

// Count returns the number of names.
func (s *Scan) Count() (uint64, error) {
	var total uint64
	for _, c := range s.columns {
		var rows uint64
		sql := fmt.Sprintf("SELECT count(%s) FROM %s", table.Quote(c.Name), table.Quote(c.Schema, c.Table))
		if err := s.conn.QueryRow(s.guard, sql).Scan(&rows); err != nil {
			return 0, fmt.Errorf("count %s: %w", c, wait.Because(s.guard, err))
		}
		total += rows
	}
	return total, nil
}

// Hashes calls visit with the hash of every name's key, some thousands at a time, and with the directory's entries for those
// whose column is Spelled. The slices are valid only during the call.
func (s *Scan) Hashes(visit func([]bloom.Hash, wire.Keys) error) error {
	hashes, spellings := make([]bloom.Hash, 0, 4096), wire.Keys{}
	flush := func() error {
		err := visit(hashes, spellings)
		hashes, spellings = hashes[:0], spellings[:0]
		return err
	}
	err := s.Rows(func(r Row) error {
		hashes = append(hashes, r.Hash)
		if len(r.entry) > 0 {
			spellings = spellings.Append(r.entry)
		}
		if len(hashes) < cap(hashes) {
			return nil
		}
		return flush()
	})
	if err != nil || len(hashes) == 0 {
		return err
	}
	return flush()
}

// Row is one stored name, and the hash of its key.
type Row struct {
	Name  []byte
	Hash  bloom.Hash
	entry []byte // for the directory, if its column is Spelled
}

// Rows calls visit with every name, whatever --where says, one column after another. The row is valid only during the call.
func (s *Scan) Rows(visit func(Row) error) error {
	key := make([]byte, 0, columnkey.MaxBytes)
	for _, c := range s.columns {
		tag, selected := columnkey.TagOf(c), table.Printed(table.Quote(c.Name), c.Kind)
		if c.Kind == "" {
			selected = table.Quote(c.Name) // as text, char(n) would lose the padding that it has in the stream
		}
		if c.Scope != "" {
			selected += ", " + table.Quote(c.Scope) + "::text"
		}
		group, entry := directory.ColumnGroup(c), []byte{}
		reader := &copyReader{visit: func(name, scope []byte) error {
			if c.Spelled {
				entry = directory.AppendEntry(entry[:0], group.Scoped(scope), name)
			}
			key = tag.AppendKey(key[:0], columnkey.Value{Text: scope}, columnkey.Value{Text: name, Kind: c.Kind})
			return visit(Row{name, bloom.Sum(key), entry})
		}}
		sql := fmt.Sprintf("COPY (SELECT %s FROM %s) TO STDOUT (FORMAT binary)", selected, table.Quote(c.Schema, c.Table))
		if _, err := s.conn.PgConn().CopyTo(s.guard, reader, sql); err != nil {
			return fmt.Errorf("scan %s: %w", c, wait.Because(s.guard, err))
		}
	}
	if s.relations == nil {
		return nil
	}
	return s.checkScannedTables()
}

// checkScannedTables makes sure that the scan read the tables of its snapshot, since names
// are resolved as of now. It must have locked each of those, and no other table of the
// application's. Extensions such as Citus lock tables of their own while they plan any query.
func (s *Scan) checkScannedTables() error {
	var strayed bool
	err := s.conn.QueryRow(s.guard, `
		WITH RECURSIVE tree(oid) AS (
		  SELECT unnest($1::oid[])
		  UNION
		  SELECT i.inhrelid FROM tree JOIN pg_catalog.pg_inherits i ON i.inhparent = tree.oid
		), locked(oid) AS (
		  SELECT relation FROM pg_catalog.pg_locks WHERE pid = pg_backend_pid() AND locktype = 'relation' AND relation >= 16384)
		SELECT NOT $1::oid[] <@ ARRAY(SELECT oid FROM locked) OR EXISTS (
		  SELECT FROM locked l WHERE l.oid NOT IN (SELECT oid FROM tree)
		    AND NOT EXISTS (SELECT FROM pg_catalog.pg_class WHERE oid = l.oid AND relkind IN ('i', 'I', 't'))
		    AND NOT EXISTS (SELECT FROM pg_catalog.pg_depend
		                    WHERE classid = 'pg_catalog.pg_class'::regclass AND objid = l.oid AND deptype = 'e'))`,
		s.relations).Scan(&strayed)
	if err != nil {
		return fmt.Errorf("check which tables were scanned: %w", wait.Because(s.guard, err))
	}
	if strayed {
		return errors.New("the table was replaced during the scan")
	}
	return nil
}
