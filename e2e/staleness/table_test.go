package staleness

import (
	"fmt"
	"slices"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/names/verdict"
)

const insertSQL = "INSERT INTO accounts (name) SELECT unnest($1::text[])"

// unstreamed commits names that the slot never carries.
func (s *stage) unstreamed(sql string, names ...string) (resume func()) {
	resume = s.stallRebuilds()
	s.db().Do(sql)
	s.traffic.Committed(names...)
	return resume
}

// dissolve drops a partition, keeping those of its names that are being judged.
func (s *stage) dissolve(partition string, judged []string) {
	s.traffic.Sweep()
	s.db().Do(insertSQL, judged)
	s.db().Do("DROP TABLE " + partition)
}

func tableFaults() []fault {
	needsAttaching := func(name, sql string) fault {
		return fault{name: name, inject: func(s *stage) func() {
			s.db().Do(sql)
			return s.obey
		}}
	}
	return []fault{
		needsAttaching("table dropped from the publication", "ALTER PUBLICATION "+deployment+" DROP TABLE accounts"),
		needsAttaching("publication dropped", "DROP PUBLICATION "+deployment),
		{name: "table dropped from the publication and put back", inject: func(s *stage) func() {
			name := s.traffic.NewName()
			return s.unstreamed(fmt.Sprintf(`LOCK accounts; ALTER PUBLICATION %s DROP TABLE accounts;
				INSERT INTO accounts (name) VALUES ('%s'); ALTER PUBLICATION %[1]s ADD TABLE accounts`, deployment, name), name)
		}},
		{name: "table put back in the publication under an open transaction", inject: func(s *stage) func() {
			walsender := s.walsender()
			s.db().Do("ALTER PUBLICATION " + deployment + " DROP TABLE accounts")
			before, after := s.names(10), s.names(10)
			more, hangUp := s.transaction(insertSQL, before)
			defer hangUp()
			s.obey()
			more(insertSQL, after)
			more("COMMIT")
			s.traffic.Committed(slices.Concat(before, after)...)
			s.awaitWalsenderAfter(walsender)
			return nil
		}},
		{name: "table re-created", inject: func(s *stage) func() {
			name, fresh := s.traffic.NewName(), fmt.Sprint("accounts", s.next())
			s.unstreamed(tableSQL(fresh)+fmt.Sprintf(`LOCK accounts; INSERT INTO %s (name) SELECT name FROM accounts UNION SELECT '%s';
				DROP TABLE accounts; ALTER TABLE %[1]s RENAME TO accounts`, fresh, name), name)()
			return s.obey
		}},
		{name: "table rewritten", inject: func(s *stage) func() {
			name := s.traffic.NewName()
			s.db().Do(insertSQL, []string{"before the rewrite"})
			return s.unstreamed(fmt.Sprintf("ALTER TABLE accounts ALTER name TYPE text USING replace(name, 'before the rewrite', '%s')", name), name)
		}},
		{name: "table given a filled partition", tier: sample, inject: func(s *stage) func() {
			names := s.names(100)
			s.db().Do("CREATE TABLE filled (LIKE accounts INCLUDING ALL)")
			s.db().Do("INSERT INTO filled (part, name) SELECT 1, unnest($1::text[])", names)
			resume := s.unstreamed("ALTER TABLE accounts ATTACH PARTITION filled FOR VALUES IN (1)", names...)
			return func() { resume(); s.dissolve("filled", names) }
		}},
		{name: "columns added, and dropped before ours", inject: func(s *stage) func() {
			first := rig.Value[string](s.db(), "SELECT attname FROM pg_attribute WHERE attrelid = 'accounts'::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum")
			s.db().Do("ALTER TABLE accounts ADD later text DEFAULT 'not a name'")
			s.awaitWrites()
			if first != "part" {
				s.db().Do("ALTER TABLE accounts DROP " + first)
			}
			return func() { s.db().Do("ALTER TABLE accounts DROP later") }
		}},
	}
}

func transactionFaults() []fault {
	// openAcross keeps a transaction from ending until a rebuild has met it.
	openAcross := func(name, suspend, finish string) fault {
		return fault{name: name, inject: func(s *stage) func() {
			names := s.names(100)
			more, hangUp := s.transaction(insertSQL, names)
			more(suspend)
			s.requestRebuild()
			return func() {
				more(finish)
				s.traffic.Committed(names...)
				hangUp()
			}
		}}
	}
	return []fault{
		openAcross("long-open transaction during a rebuild", "SELECT", "COMMIT"),
		openAcross("prepared transaction during a rebuild", "PREPARE TRANSACTION 'held'", "COMMIT PREPARED 'held'"),
		{name: "commit streamed but not visible during a rebuild", tier: sample, inject: func(s *stage) func() {
			names := s.names(1)
			release := s.db().HangCommit(insertSQL, names)
			s.nodes[1].Await(names[0], verdict.Available, verdict.Maybe)
			s.awaitWrites()
			s.requestRebuild()
			return func() { release(); s.traffic.Committed(names...) }
		}},
		{name: "writers with synchronous_commit off", inject: func(s *stage) func() {
			s.asynchronous.Store(true)
			s.requestRebuild()
			return func() { s.asynchronous.Store(false) }
		}},
		{name: "rollbacks and savepoints", inject: func(s *stage) func() {
			// So many that Postgres streams them before the transaction ends.
			kept, undone, later := s.names(100), s.names(40_000), s.names(100)
			more, hangUp := s.transaction(insertSQL, kept)
			defer hangUp()
			more("SAVEPOINT a")
			more(insertSQL, undone)
			more("ALTER TABLE accounts ADD doomed text")
			more(insertSQL, s.names(40_000))
			more("ROLLBACK TO a")
			more(insertSQL, later)
			more("COMMIT")
			s.traffic.Committed(slices.Concat(kept, later)...)
			more("BEGIN")
			more(insertSQL, undone)
			more("ROLLBACK")
			return func() { s.nodes[1].Await(undone[0], verdict.Available, verdict.Requested, "max_staleness=0") }
		}},
		{name: "million-row transaction on another table", tier: heavy, inject: func(s *stage) func() {
			s.db().Do("CREATE TABLE another AS SELECT generate_series(1, 1000000)")
			return func() { s.db().Do("DROP TABLE another") }
		}},
		{name: "million-row transaction on our table", tier: heavy, prepare: func(s *stage) {
			s.db().Do("CREATE TABLE bulk PARTITION OF accounts FOR VALUES IN (2)")
			s.traffic.Sweep()
		}, inject: func(s *stage) func() {
			prefix := fmt.Sprint("bulk", s.next(), ".")
			s.db().Do("INSERT INTO accounts (part, name) SELECT 2, $1::text || i FROM generate_series(1000001, 2000000) i", prefix)
			var sample []string
			for i := 1_000_500; i <= 2_000_000; i += 500 {
				sample = append(sample, fmt.Sprint(prefix, i))
			}
			s.traffic.Committed(sample...)
			return func() { s.dissolve("bulk", sample) }
		}},
	}
}
