package e2e

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/names/verdict"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
	"github.com/vacancy/vacancy/services/admin"
)

const (
	apartSQL = `CREATE TABLE users (id serial PRIMARY KEY, name text UNIQUE); INSERT INTO users (name) VALUES ('user1');
		CREATE TABLE orgs (id serial PRIMARY KEY, slug text UNIQUE); INSERT INTO orgs (slug) VALUES ('acme')`
	apartFile = `default-namespace = "users"
		namespaces.users.tables = [{table = "users", column = "name"}]
		namespaces.orgs.tables = [{table = "orgs", column = "slug"}]`
	inOrgs = "namespace=orgs"
)

// byFilter returns how many of some names the filter calls absent, once it is fresh.
func byFilter(t *testing.T, v *rig.Vacancy, names []string, query ...string) (absent int) {
	t.Helper()
	rig.Eventually(t, "a fresh filter's answers", func() error {
		results, err := v.AskAll(names, query...)
		rig.Must(t, err)
		stale := slices.IndexFunc(results, func(r verdict.Result) bool { return r.Reason != verdict.Absent && r.Reason != verdict.Maybe })
		absent = len(slices.DeleteFunc(results, func(r verdict.Result) bool { return r.Source != verdict.Filter }))
		return rig.Expect(stale < 0, "an answer without the filter")
	})
	return absent
}

// awaitNamespace waits until the first node's report of a namespace satisfies ok.
func awaitNamespace(v *rig.Vacancy, name, what string, ok func(wire.NamespaceReport) bool) (found wire.NamespaceReport) {
	v.AwaitStatus(name+" "+what, func(s admin.Status) bool {
		return len(s.Nodes) > 0 && slices.ContainsFunc(s.Nodes[0].Namespaces, func(n wire.NamespaceReport) bool {
			found = n
			return n.Name == name && ok(n)
		})
	})
	return found
}

func TestANameInAnotherNamespaceOrTenantLooksLikeAnyFreeOne(t *testing.T) {
	t.Parallel()
	for _, checker := range []string{"memory", "redis", "redisbloom"} {
		t.Run(checker, func(t *testing.T) {
			t.Parallel()
			db := rig.NewDatabase(t)
			db.Do(`CREATE TABLE auth_user (id serial PRIMARY KEY, username varchar(150) UNIQUE, email varchar(254));
				CREATE TABLE pages (tenant int, slug text, PRIMARY KEY (tenant, slug))`)
			var addresses []string
			for _, name := range rig.Names("ann", 1000) {
				addresses = append(addresses, name+"@example.com")
			}
			write := func(addresses []string) {
				db.Do("INSERT INTO auth_user (email) SELECT unnest($1::text[])", addresses)
				db.Do("INSERT INTO pages SELECT 7, unnest($1::text[])", addresses)
			}
			write(addresses[:500]) // for the scan
			file := rig.Documented(t, "../docs/namespaces.md", "auth_user") +
				"[namespaces.pages]\ntables = [{table = 'pages', column = 'slug', scope-column = 'tenant'}]"
			v := db.Serve(append(rig.CheckerFlags(t, checker), "--config", namedFile(t, "vacancy.toml", file))...).CatchUp()
			write(addresses[500:]) // for the stream
			v.CatchUp()

			for _, query := range [][]string{{"namespace=usernames"}, {"namespace=pages", "scope=8"}} {
				if absent := byFilter(t, v, addresses, query...); absent < 990 {
					t.Errorf("%v: the filter told %d of 1,000 stored names from free ones", query, 1000-absent)
				}
			}
			for _, scope := range []string{"scope=7", "scope=%2B007"} {
				if absent := byFilter(t, v, addresses, "namespace=pages", scope); absent > 0 {
					t.Errorf("%s: %d stored names are available", scope, absent)
				}
			}
		})
	}
}

func TestALockedTableFailsOnlyItsOwnNamespace(t *testing.T) {
	t.Parallel()
	db := rig.NewCluster(t)
	db.Do(apartSQL)
	v := db.Serve("--config", namedFile(t, "vacancy.toml", apartFile), "--lookup-connections", "1").CatchUp()
	holder := db.Session()
	_, err := holder.Exec(t.Context(), "BEGIN; LOCK orgs")
	rig.Must(t, err)
	blocked := make(chan error, 10)
	for range cap(blocked) {
		go func() {
			_, err := v.Ask("acme", inOrgs)
			blocked <- err
		}()
		for range 5 {
			if r := v.Check("user1"); r.Status != verdict.Taken {
				t.Errorf("got %+v", r)
			}
			time.Sleep(20 * time.Millisecond)
		}
	}
	if <-blocked == nil {
		t.Error("a locked table answered")
	}
	rig.Contains(t, awaitNamespace(v, "orgs", "to fail", func(n wire.NamespaceReport) bool { return n.Failing.String() != "" }).Failing.String(), "lock")
	awaitNamespace(v, "users", "to work", func(n wire.NamespaceReport) bool { return n.Fresh && n.Failing.String() == "" })
	rig.Must(t, holder.Close(t.Context()))
	v.Await("acme", verdict.Taken, verdict.Maybe, inOrgs)
}

func TestANarrowedColumnStopsOnlyItsOwnNamespaceUntilItIsWidened(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t)
	db.Do(apartSQL)
	flags := []string{"--config", namedFile(t, "vacancy.toml", apartFile+"\nnamespaces.orgs.min-length = 5")}
	const cause = "namespace orgs: --min-length 5 is more than the column's 4 characters"
	for range 2 { // before the table is published, and after
		db.Do("ALTER TABLE orgs ALTER slug TYPE varchar(4)")
		rig.Contains(t, db.Run("doctor", flags...).Want(1).Stdout, cause)
		v := db.Serve(flags...).CatchUp()
		rig.Contains(t, v.Log(), cause)
		v.Await("user1", verdict.Taken, verdict.Maybe)
		if r := v.Check("initech", inOrgs); r.Status != verdict.Invalid {
			t.Errorf("a name that the column cannot hold got %+v", r)
		}
		db.Do("ALTER TABLE orgs ALTER slug TYPE varchar(20)")
		v.Await("initech", verdict.Available, verdict.Absent, inOrgs)
		v.Terminate()
	}
}

func TestARenamedTableStopsOnlyItsOwnNamespaceUntilItIsRestored(t *testing.T) {
	t.Parallel()
	for _, checker := range []string{"memory", "redis", "redisbloom"} {
		t.Run(checker, func(t *testing.T) {
			t.Parallel()
			db, config := rig.NewDatabase(t), namedFile(t, "vacancy.toml", apartFile)
			db.Do(apartSQL)
			v := db.Serve(append(rig.CheckerFlags(t, checker), "--config", config)...).CatchUp(inOrgs)
			db.Do("ALTER TABLE orgs RENAME TO teams; INSERT INTO teams (slug) VALUES ('meanwhile')")
			for range 2 {
				v.CatchUp().Holds("user1")
				awaitNamespace(v, "orgs", "to fail", func(n wire.NamespaceReport) bool { return n.Failing.String() != "" && !n.Fresh })
				if r, err := v.Ask("meanwhile", inOrgs); err == nil {
					t.Errorf("got %+v", r)
				}
				if got := rig.Fetch(t, http.MethodGet, v.API+"/readyz", ""); got.Status != http.StatusOK {
					t.Errorf("/readyz got %+v", got)
				}
				v.Terminate()
				v.Start()
			}
			db.Run("doctor", "--config", config).Want(1, "namespace orgs: table orgs does not exist", "users can answer", "can run for users")
			db.Do("ALTER TABLE teams RENAME TO orgs")
			v.CatchUp(inOrgs).Await("meanwhile", verdict.Taken, verdict.Maybe, inOrgs)
		})
	}
}

func TestANamespaceThatWasBrokenAtTheFirstStartIsPublishedOnceItIsMended(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t)
	db.Do(apartSQL + "; ALTER TABLE orgs DROP id")
	v := db.Serve("--config", namedFile(t, "vacancy.toml", apartFile)).CatchUp()
	db.Do("UPDATE orgs SET slug = slug") // which publishing it would have broken
	v.Await("acme", verdict.Taken, verdict.Stale, inOrgs)
	// The first try to publish it meets a lock.
	db.Do("CREATE UNIQUE INDEX orgs_key ON orgs (slug); ALTER TABLE orgs ALTER slug SET NOT NULL")
	db.Do(`CREATE SEQUENCE tries; CREATE FUNCTION locked_once() RETURNS event_trigger LANGUAGE plpgsql AS
		$$ BEGIN IF nextval('public.tries') = 1 THEN RAISE lock_not_available; END IF; END $$;
		CREATE EVENT TRIGGER locked_once ON ddl_command_start WHEN TAG IN ('ALTER PUBLICATION') EXECUTE FUNCTION locked_once()`)
	db.Do("ALTER TABLE orgs ADD PRIMARY KEY USING INDEX orgs_key")
	v.CatchUp(inOrgs).Await("acme", verdict.Taken, verdict.Maybe, inOrgs)
	if tries := rig.Value[int](db, "SELECT last_value FROM tries"); tries < 2 {
		t.Errorf("the publication was altered %d times", tries)
	}
}

func TestARevokedGrantFreezesNoOtherNamespace(t *testing.T) {
	t.Parallel()
	db, config := rig.NewDatabase(t), namedFile(t, "vacancy.toml", apartFile)
	role, url := db.NewRole("REPLICATION")
	db.Do(apartSQL + "; GRANT SELECT ON users, orgs TO " + role)
	db.Run("attach", "--config", config).Want(0)
	v := db.Serve("--config", config, "--database-url", url, "--remember-taken", "100").CatchUp()
	db.Do("REVOKE SELECT ON orgs FROM " + role + "; CREATE UNIQUE INDEX ON users (lower(name))")
	v.Await("USER1", verdict.Taken, verdict.Remembered)

	// A rebuild leaves out the table that it cannot read.
	cure := fmt.Sprintf(`GRANT SELECT ON "public"."orgs" TO "%s"`, role)
	rig.Contains(t, awaitNamespace(v, "orgs", "to fail", func(n wire.NamespaceReport) bool { return n.Failing.String() != "" }).Failing.String(), cure)
	db.Do("ALTER TABLE users ALTER name TYPE text USING name || 'x'")
	v.Await("user1x", verdict.Taken, verdict.Remembered)
	db.Do(cure)
	v.CatchUp(inOrgs)
}

func TestARenamedColumnHasOneCureAndItWorks(t *testing.T) {
	t.Parallel()
	const cure = "restore it, or give its present name as --table and --column, or in the file, and restart"
	db, flags := rig.NewDatabase(t), []string{"--table", "users", "--column", "name"}
	db.Do(apartSQL)
	v := db.Serve(flags...).CatchUp()
	db.Do("ALTER TABLE users RENAME name TO handle")
	status := v.AwaitStatus("the fault to show", func(s admin.Status) bool { return s.State == "failing" && s.Worker.Problem.String() != "" })
	rig.Contains(t, status.Summary, cure)
	rig.Contains(t, status.Worker.Problem.String(), cure)
	v.Terminate()
	db.Run("doctor", flags...).Want(1, cure)
	db.Run("serve", append(flags, "--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0")...).Want(2, cure)
	db.Serve("--table", "users", "--column", "handle").Holds("user1")
}

func TestARenameThatTheFileForeseesCostsNoCheck(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ table, column, migration string }{
		"a column": {"users", "handle", "ALTER TABLE users RENAME name TO handle"},
		"a table":  {"accounts", "name", "ALTER TABLE users RENAME TO accounts"},
		"a swap for a new column": {"users", "handle",
			"ALTER TABLE users ADD handle text UNIQUE; UPDATE users SET handle = name; ALTER TABLE users DROP name"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := rig.NewDatabase(t)
			db.Do(apartSQL)
			after := fmt.Sprintf("{table = %q, column = %q", c.table, c.column)
			file := func(tables string) string {
				return namedFile(t, "vacancy.toml", "namespaces.handles.tables = ["+tables+"]")
			}
			db.Run("attach", "--table", "users", "--column", "name").Want(0)
			v := db.Serve("--config", file(`{table = "users", column = "name", optional = true}, `+after+", optional = true}")).CatchUp()
			traffic := (&rig.Traffic{Bound: time.Second, Nodes: []*rig.Vacancy{v}, Write: func(ctx context.Context, name string) error {
				_, err := db.Exec(ctx, "INSERT INTO users (name) VALUES ($1)", name)
				if err != nil {
					_, err = db.Exec(ctx, fmt.Sprintf("INSERT INTO %s (%s) VALUES ($1)", c.table, c.column), name)
				}
				return err
			}}).Start(t)
			db.Await("some writes", "SELECT count(*) > 50 FROM users")
			db.Do(c.migration)
			db.Await("more writes", "SELECT count(*) > 200 FROM "+c.table)
			if tally := traffic.Stop(); tally.Refused+tally.Failed > 0 || tally.ByFilter == 0 {
				t.Errorf("got %+v", tally)
			}
			v.Terminate()
			db.Serve("--config", file(after+"}")).Holds("user1")
		})
	}
}

func TestTheFilterAnswersForOneTableWhileAnothersRebuildWaits(t *testing.T) {
	t.Parallel()
	db, nats := rig.NewCluster(t), rig.NewNATS(t).URL
	db.Do(apartSQL)
	f := db.Fleet(nats, 1, 1, "--config", namedFile(t, "vacancy.toml", apartFile), "--remember-taken", "100")
	v := f.Nodes[0].CatchUp(inOrgs)
	// A node may have only the namespaces that it needs.
	few := db.Serve("--nats-url", nats, "--roles", "api", "--table", "users", "--column", "name", "--remember-taken", "100").CatchUp()
	few.Await("user1", verdict.Taken, verdict.Remembered)

	holder := db.Session()
	_, err := holder.Exec(t.Context(), "BEGIN; SELECT txid_current()")
	rig.Must(t, err)
	db.Do("ALTER TABLE orgs ALTER slug TYPE text USING slug || '.rewritten'")
	v.AwaitStatus("the rebuild to wait", func(s admin.Status) bool { return s.Worker.Rebuilding != nil && s.Worker.Rebuilding.Blocker != "" })
	db.Do("INSERT INTO users (name) VALUES ('meanwhile')")
	for _, node := range []*rig.Vacancy{v, few} {
		node.CatchUp().Await("meanwhile", verdict.Taken, verdict.Maybe)
	}
	v.Await("acme.rewritten", verdict.Taken, verdict.Stale, inOrgs)
	rig.Must(t, holder.Close(t.Context()))
	v.CatchUp(inOrgs)

	// Removing a namespace costs no rebuild.
	before := v.Status().Worker.Snapshot.Header.Scan
	only := namedFile(t, "vacancy.toml", `namespaces.users.tables = [{table = "users", column = "name"}]
		namespaces.again.tables = [{table = "users", column = "name"}]`)
	db.Run("attach", "--config", only).Want(0, "SET TABLE")
	awaitNamespace(v, "orgs", "to lose its filter", func(n wire.NamespaceReport) bool { return !n.Fresh })
	if worker := few.CatchUp().Status().Worker; worker.Rebuilding != nil || worker.Snapshot != nil && worker.Snapshot.Header.Scan != before {
		t.Errorf("got %+v", worker)
	}
}
