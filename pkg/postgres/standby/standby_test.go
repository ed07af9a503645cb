package standby_test

import (
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/standby"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }

func connect(t *testing.T, url string) *primary.DB {
	t.Helper()
	db, err := primary.Open(t.Context(), url, "lookups")
	rig.Must(t, err)
	t.Cleanup(db.Close)
	return db
}

func open(t *testing.T, origin *primary.DB, url string) *standby.Server {
	t.Helper()
	server, err := standby.Open(t.Context(), origin, url, 1, time.Minute)
	rig.Must(t, err)
	t.Cleanup(server.Close)
	return server
}

// cascade starts a primary, a standby of it, and a standby of that standby.
func cascade(t *testing.T) (origin, middle, last *rig.Database) {
	origin = rig.NewCluster(t, "wal_retrieve_retry_interval=100ms")
	middle = origin.StartCopy(rig.Port(t), "--write-recovery-conf")
	return origin, middle, middle.StartCopy(rig.Port(t), "--write-recovery-conf")
}

// await compares each server until it is refused for the reason given or, with nil, until a standby is accepted there.
func await(t *testing.T, reason error, servers ...*standby.Server) {
	t.Helper()
	for _, server := range servers {
		rig.Eventually(t, "the comparison to change", func() error {
			_, err := server.Compare(t.Context())
			if err == nil && server.LeadsToPrimary() {
				return errors.New("the primary was accepted")
			}
			return rig.Expect(errors.Is(err, reason), err)
		})
	}
}

func TestAfterAFailoverLookUpsFindTheRemainingStandby(t *testing.T) {
	t.Parallel()
	old, middle, last := cascade(t)
	_, pooled := middle.Pooler()
	origin := connect(t, old.URLWith(middle))
	remaining := open(t, origin, last.URL)
	demanding := open(t, origin, old.URLWith(middle, last)+"&target_session_attrs=standby")
	preferring := open(t, origin, middle.URLWith(last)+"&target_session_attrs=prefer-standby")
	behindPooler := open(t, origin, pooled+"&target_session_attrs=standby")
	await(t, nil, remaining, demanding, preferring, behindPooler)

	rig.Must(t, old.Cluster.Stop(syscall.SIGINT))
	middle.Do("SELECT pg_promote()")
	promoted := time.Now()
	await(t, nil, remaining, demanding, preferring)
	t.Logf("the standby was accepted %s after the promotion", time.Since(promoted))
	await(t, standby.Unwanted, behindPooler)

	// With no standby left, the primary is not taken for one, and the URL is tried until one is back.
	rig.Must(t, last.Cluster.Stop(syscall.SIGINT))
	await(t, standby.Unwanted, demanding, preferring)
	rig.Must(t, last.Cluster.Start(t.Context()))
	await(t, nil, demanding, preferring)
}

func TestAStandbyIsNotUsedUntilItsRoleMayReadItsTimeline(t *testing.T) {
	t.Parallel()
	origin := rig.NewCluster(t)
	role, url := origin.NewRole("")
	port := rig.Port(t)
	origin.StartCopy(port, "--write-recovery-conf")
	db := connect(t, url)
	if _, err := open(t, db, url).Compare(t.Context()); err != nil {
		t.Errorf("the primary itself needs no grant, and got %v", err)
	}

	server := open(t, db, strings.Replace(url, rig.Address(origin.Cluster.Port), rig.Address(port), 1))
	await(t, standby.NeedsGrant, server)
	_, err := server.Send(t.Context(), &pgx.Batch{})
	_, grant, _ := strings.Cut(cure.Of(err), "run ")
	rig.Contains(t, grant, role)
	origin.Do(grant)
	await(t, nil, server)
}

func TestAStandbyThatStraysDuringALookUpIsRefusedFromThenOn(t *testing.T) {
	t.Parallel()
	origin, middle, last := cascade(t)
	server := open(t, connect(t, origin.URL), last.URL)
	await(t, nil, server)

	// The look-up waits for a lock, after its transaction has read a good position.
	holder := last.Session()
	_, err := holder.Exec(t.Context(), "SELECT pg_advisory_lock(1)")
	rig.Must(t, err)
	statements := &pgx.Batch{}
	statements.Queue("SET LOCAL statement_timeout = 0")
	statements.Queue("SELECT pg_advisory_xact_lock(1)")
	outcome := make(chan error, 1)
	go func() { outcome <- server.SendWithoutDeadline(t.Context(), statements) }()
	last.Await("the look-up to wait", "SELECT count(*) = 1 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted")
	middle.Do("SELECT pg_promote()")
	last.Await("the new timeline", "SELECT count(*) = 1 FROM pg_stat_wal_receiver WHERE received_tli = 2 AND status = 'streaming'")
	rig.Must(t, holder.Close(t.Context()))
	err = <-outcome
	if !errors.Is(err, standby.WrongServer) {
		t.Errorf("the look-up got %v", err)
	}

	// Its pg_control may well have the primary's timeline still.
	rig.Must(t, middle.Cluster.Stop(syscall.SIGQUIT))
	await(t, standby.NotStreaming, server)
}
