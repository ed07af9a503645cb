package staleness

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/vacancy/vacancy/e2e/link"
	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
	"github.com/vacancy/vacancy/services/admin"
)

const (
	bound      = 500 * time.Millisecond
	deployment = "vacancy"
	// The traffic in further namespaces is lighter than that in the default one, so that two cores can run three stages.
	sideWrites, sideChecks = bound / 20, 200 * time.Millisecond
)

// tableSQL makes a table with spare columns before ours, and room for partitions.
func tableSQL(name string) string {
	return fmt.Sprintf(`CREATE TABLE %s (%s text, part int NOT NULL DEFAULT 0, name text, PRIMARY KEY (name, part)) PARTITION BY LIST (part);
		CREATE TABLE %[1]s_%[3]d PARTITION OF %[1]s FOR VALUES IN (0);`,
		name, strings.ReplaceAll(strings.Join(rig.Names("spare", 8), " text, "), ".", "_"), time.Now().UnixNano())
}

// stage is a fleet under traffic, with a proxy on every link. Faults befall the
// first worker and the first node, so the second of each runs from start to end.
type stage struct {
	t         *testing.T
	primary   atomic.Pointer[rig.Database]
	ports     [2]int // the primary's and its standby's, in either order
	nats      []*rig.NATS
	js        jetstream.JetStream
	links     map[string]link.Link
	workers   []*rig.Vacancy
	nodes     []*rig.Vacancy
	embedded  embedded
	rester    *rig.Vacancy // a third node, on a stage that rests; the traffic's lulls are its alone
	config    string
	temporary bool
	// traffic is in the default namespace, slugs in one tenant of a scoped one, and keys are UUIDs.
	traffic, slugs, keys *rig.Traffic
	synced               *rig.Traffic // its writer calls Sync
	churn                *churn
	writes               sync.RWMutex // locked, it holds them all back

	asynchronous atomic.Bool // writers use synchronous_commit = off
	serial       int
	work         map[uint32]wire.WorkerReport // the last report heard of each run of a worker
}

// layout is what sets one stage apart from another.
type layout struct {
	clustered bool // NATS has three servers, and no proxies
	temporary bool // Postgres limits no slot, so Vacancy's goes with its worker
	rests     bool // every process has --rest-below, and one more node gets little enough traffic now and then
}

// allTemporary reports whether VACANCY_SLOT gives every stage a temporary slot.
func allTemporary() bool { return os.Getenv("VACANCY_SLOT") == "temporary" }

func newStage(t *testing.T, l layout) *stage {
	s := &stage{t: t, links: map[string]link.Link{}, config: filepath.Join(t.TempDir(), "vacancy.toml")}
	s.work, s.temporary = map[uint32]wire.WorkerReport{}, l.temporary || allTemporary()
	db := rig.NewCluster(t, "max_wal_size=256MB")
	if s.temporary {
		db.Uncap()
	}
	db.Do(tableSQL("accounts") + "INSERT INTO accounts (name) SELECT 'old.' || i FROM generate_series(1, 10000) i")
	db.Do(orgsSQL + membersSQL + "; CREATE TABLE tokens (id uuid PRIMARY KEY, expired bool DEFAULT false)")
	s.configure("slug")
	s.primary.Store(db)
	s.ports = [2]int{db.Cluster.Port, rig.Port(t)}
	// The copies that replace this cluster have the same password.
	passfile := filepath.Join(t.TempDir(), "pgpass")
	rig.CopyDir(t, db.Cluster.Passfile(), passfile)

	natsURL, replicas := "", "1"
	if l.clustered {
		s.nats, natsURL = rig.NewNATSCluster(t)
		replicas = "3"
	} else {
		s.nats = []*rig.NATS{rig.NewConfiguredNATS(t, "")}
		natsURL = s.nats[0].URL
	}
	s.js = rig.JetStream(t, natsURL)

	start := func(role, roles string) (started []*rig.Vacancy) {
		postgres, url := link.New(t, s.ports[:]...), natsURL
		if s.links[role+" to Postgres"] = postgres; !l.clustered {
			s.links[role+" to NATS"] = link.New(t, s.nats[0].Port)
			url = "nats://" + s.links[role+" to NATS"].Addresses()
		}
		databaseURL := "postgres://postgres@" + postgres.Addresses() + "/postgres?sslmode=disable&target_session_attrs=read-write&passfile=" + passfile
		flags := []string{
			"--roles", roles, "--database-url", databaseURL, "--nats-url", url, "--nats-replicas", replicas, "--remember-taken", "10000",
			"--trusted-token-file", tokenFile(t),
		}
		if l.rests {
			flags = append(flags, "--rest-below", restBelow)
		}
		if roles == "api" {
			s.embedded = s.embed(databaseURL, url)
		}
		if roles == "api" && l.rests {
			s.rester = s.launch(append(flags, "--id", "rester")...)
		}
		for i := range 2 {
			started = append(started, s.launch(append(flags, "--id", fmt.Sprint(role, "-", i+1))...))
		}
		return started
	}
	s.workers, s.nodes = start("worker", "worker"), start("node", "api")
	s.settle()
	s.traffic = &rig.Traffic{Bound: bound, Nodes: s.nodes, Embedded: []rig.Asker{s.embedded}, Write: s.write, Rest: 40 * time.Millisecond}
	s.traffic.Imitations = []string{"namespace=imitated"}
	if l.rests {
		s.traffic.Lulled = s.rester
	}
	s.traffic.Start(t)
	s.slugs = s.trafficIn("slug", s.embedded)
	s.keys = s.keyTraffic()
	s.synced = syncedTraffic(t, s.nodes[1], s.write, bound/2, s.nodes, s.embedded)
	s.churn = s.startChurn()
	return s
}

// launch starts a process on the stage's table.
func (s *stage) launch(flags ...string) *rig.Vacancy {
	// The audit could mend what the protocol had let through.
	return rig.Launch(s.t, "serve", append([]string{"--config", s.config, "--max-staleness", bound.String(), "--audit-rate", "0"}, flags...)...)
}

func (s *stage) db() *rig.Database { return s.primary.Load() }

func (s *stage) write(ctx context.Context, name string) error {
	durability := "local"
	if s.asynchronous.Load() {
		durability = "off"
	}
	return s.commitAs(ctx, durability, "INSERT INTO accounts (name) VALUES ($1)", name)
}

// commit runs a statement about a name, and waits for no standby.
func (s *stage) commit(ctx context.Context, sql, name string) error {
	return s.commitAs(ctx, "local", sql, name)
}

func (s *stage) commitAs(ctx context.Context, durability, sql, name string) error {
	s.writes.RLock()
	defer s.writes.RUnlock()
	batch := &pgx.Batch{}
	batch.Queue("SELECT set_config('synchronous_commit', $1, true)", durability)
	batch.Queue(sql, name)
	return s.db().SendBatch(ctx, batch).Close()
}

func (s *stage) askers() []rig.Asker { return []rig.Asker{s.nodes[0], s.nodes[1], s.embedded} }

// settle waits until every process is fresh on the announced filter, and notes what the workers have done.
func (s *stage) settle() admin.Status {
	processes := 5
	if s.rester != nil {
		processes++
	}
	status := s.nodes[1].AwaitFleet(processes)
	for _, w := range append(status.Standbys, status.Worker) {
		s.work[w.Instance] = w
	}
	return status
}

// disown stops judging the names committed since a time.
func (s *stage) disown(since time.Time) {
	s.traffic.Disown(since)
	s.slugs.Disown(since)
	s.keys.Disown(since)
	s.synced.Disown(since)
	s.churn.disown(since)
}

// next returns a number that this stage has not used.
func (s *stage) next() int {
	s.serial++
	return s.serial
}

// names returns names that the traffic has not used.
func (s *stage) names(n int) []string { return rig.Names(fmt.Sprint("batch", s.next()), n) }

// lead makes the first worker the active one.
func (s *stage) lead() *rig.Vacancy {
	if s.settle().Worker.ID != "worker-1" {
		s.workers[1].Pause()
		s.dropWalsender()
		s.workers[0].AwaitStatus("the first worker to lead", func(status admin.Status) bool { return status.Worker.ID == "worker-1" && status.Worker.Active })
		s.workers[1].Resume()
		s.settle()
		s.traffic.Sweep()
	}
	return s.workers[0]
}

func (s *stage) dropWalsender() {
	s.db().Do("SELECT pg_terminate_backend(active_pid, 10000) FROM pg_replication_slots WHERE slot_name = $1", deployment)
}

func (s *stage) walsender() int {
	return rig.Value[int](s.db(), "SELECT active_pid FROM pg_replication_slots WHERE slot_name = $1", deployment)
}

func (s *stage) awaitWalsenderAfter(pid int) {
	const replaced = "SELECT coalesce(active_pid <> $1, false) FROM pg_replication_slots WHERE slot_name = $2"
	s.db().Await("a new walsender", replaced, pid, deployment)
}

// awaitConfirmed waits until the slot will never again send what has been committed so far.
func (s *stage) awaitConfirmed() {
	const passed = "SELECT confirmed_flush_lsn >= $1::text::pg_lsn FROM pg_replication_slots WHERE slot_name = $2"
	s.db().Await("the slot to move on", passed, rig.Value[string](s.db(), "SELECT pg_current_wal_lsn()::text"), deployment)
}

// awaitWrites waits until the traffic has committed some more names.
func (s *stage) awaitWrites() {
	const written = "SELECT txid_snapshot_xmax(txid_current_snapshot())"
	s.db().Await("more writes", "SELECT ("+written+") > $1", rig.Value[int64](s.db(), written)+30)
}

// transaction runs sql on a connection of its own, and returns a way to go on.
func (s *stage) transaction(sql string, args ...any) (more func(sql string, args ...any), hangUp func()) {
	session := s.db().Session()
	more = func(sql string, args ...any) {
		_, err := session.Exec(context.Background(), sql, args...)
		rig.Must(s.t, err)
	}
	more("BEGIN")
	more(sql, args...)
	return more, func() { session.Close(context.Background()) }
}

// stallRebuilds keeps a quick recovery from hiding a wrong answer.
func (s *stage) stallRebuilds() (resume func()) {
	_, hangUp := s.transaction("SELECT txid_current()")
	return hangUp
}

func (s *stage) requestRebuild() {
	rig.Eventually(s.t, "a rebuild to be accepted", func() error {
		response := rig.Fetch(s.t, http.MethodPost, s.nodes[1].Admin+"/v1/rebuild", "")
		return rig.Expect(response.Status == http.StatusAccepted, response)
	})
}

// obey waits for status to tell the operator to attach, and does so.
func (s *stage) obey() {
	s.nodes[1].AwaitStatus("status to name the cure", func(status admin.Status) bool { return strings.Contains(status.Summary, "run `vacancy attach`") })
	s.attach()
}

// otherPort returns the port that the primary is not on.
func (s *stage) otherPort() int { return s.ports[1-slices.Index(s.ports[:], s.db().Cluster.Port)] }

// scratch returns an empty directory, and a way to remove it early.
func (s *stage) scratch() (dir string, remove func()) {
	dir = filepath.Join(s.t.TempDir(), "copy")
	return dir, func() { rig.Must(s.t, os.RemoveAll(dir)) }
}
