package primary

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/postgres/pgsession"
	"github.com/vacancy/vacancy/pkg/postgres/pgurl"
	"github.com/vacancy/vacancy/pkg/wait"
)

// A URL's hosts are ways to one database, and only one of them is read. If another belongs to a second cluster
// that takes writes, as a shard does, its names would be reported available. So every address of the URL is
// looked at, and while there is such a cluster no pool lends a connection: that stops look-ups and probes alike.

const (
	// surveyEvery is the time between looks at every address, while all is well.
	surveyEvery = 30 * time.Second
	// recheckEvery is the time between looks at an address that is down, and at all of them while the URL is refused.
	recheckEvery = time.Second
)

// ErrSeveralClusters means that the database URL lists servers that do not hold the same data.
var ErrSeveralClusters = errors.New("the database URL lists servers of different clusters")

// listedServer is what one address of the URL led to.
type listedServer struct {
	address           string
	system            int64 // the cluster's identifier, which its standbys share
	standby, readOnly bool  // readOnly is default_transaction_read_only
}

// hostSurvey is one look at some addresses.
type hostSurvey struct {
	servers []listedServer    // in the URL's order
	down    []*pgx.ConnConfig // addresses where a server may yet appear
}

// check refuses a server that is not of the cluster which the URL leads to, unless its own cluster takes no writes.
// With writable, the URL passes over a primary that has been made read-only.
func (s hostSurvey) check(writable bool) error {
	first := slices.IndexFunc(s.servers, func(l listedServer) bool { return !l.standby && (!writable || !l.readOnly) })
	if first < 0 {
		return nil // the URL leads nowhere, so nothing is answered
	}
	primary := s.servers[first]
	for _, other := range s.servers {
		if other.system != primary.system && !s.madeReadOnly(other.system) {
			return cure.With(fmt.Errorf("%w: the names on %s would be missed, since only %s is read",
				ErrSeveralClusters, other.address, primary.address),
				"list only one primary and its standbys, and run a Vacancy for each shard; to move to another cluster, "+
					"add target_session_attrs=read-write, and keep default_transaction_read_only on in the one that is not in use")
		}
	}
	return nil
}

// madeReadOnly reports whether a cluster has been closed to writes. Its standbys speak for it only if no primary does.
func (s hostSurvey) madeReadOnly(system int64) bool {
	takesWrites := func(l listedServer) bool { return l.system == system && !l.standby && !l.readOnly }
	closed := func(l listedServer) bool { return l.system == system && l.readOnly }
	return slices.ContainsFunc(s.servers, closed) && !slices.ContainsFunc(s.servers, takesWrites)
}

// hostWatch holds the verdict of the latest survey. Its zero value has no problem.
type hostWatch struct {
	verdict atomic.Pointer[error]
	cancel  context.CancelFunc
	running sync.WaitGroup
}

func (w *hostWatch) problem() error {
	if verdict := w.verdict.Load(); verdict != nil {
		return *verdict
	}
	return nil
}

func (w *hostWatch) stop() {
	if w.cancel != nil {
		w.cancel()
	}
	w.running.Wait()
}

// watchHosts checks the URL's servers now and, if they pass, goes on doing so until db is closed.
func (db *DB) watchHosts(ctx context.Context) error {
	survey := db.surveyHosts(ctx)
	if err := survey.check(db.target.Writable); err != nil {
		return err
	}
	ctx, db.hosts.cancel = context.WithCancel(context.WithoutCancel(ctx))
	db.hosts.running.Go(func() { db.followHosts(ctx, survey) })
	return nil
}

// followHosts surveys again when that is due, and as soon as an address that was down answers.
func (db *DB) followHosts(ctx context.Context, survey hostSurvey) {
	surveyed := time.Now()
	for wait.Sleep(ctx, recheckEvery) {
		due := db.hosts.problem() != nil || time.Since(surveyed) >= surveyEvery
		if !due && len(db.lookAt(ctx, survey.down).servers) == 0 {
			continue
		}
		survey, surveyed = db.surveyHosts(ctx), time.Now()
		db.hosts.verdict.Store(new(survey.check(db.target.Writable)))
	}
}

// surveyHosts looks at every address that the URL has now. If there is only one, it costs Postgres nothing.
func (db *DB) surveyHosts(ctx context.Context) hostSurvey {
	// Settings that cannot be read, and a name that does not resolve, lead no connection anywhere. The next survey tries again.
	hosts, _ := db.Hosts()
	ofEachHost := make([][]*pgx.ConnConfig, len(hosts))
	resolving, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	var resolvers sync.WaitGroup
	for i, host := range hosts {
		resolvers.Go(func() { ofEachHost[i], _ = pgurl.EachAddress(resolving, host) })
	}
	resolvers.Wait()
	addresses := slices.Concat(ofEachHost...)
	if len(addresses) < 2 {
		return hostSurvey{}
	}
	return db.lookAt(ctx, addresses)
}

// lookAt asks all the addresses at once, so that silent ones cost one time-out between them.
func (db *DB) lookAt(ctx context.Context, addresses []*pgx.ConnConfig) (survey hostSurvey) {
	servers, failures := make([]listedServer, len(addresses)), make([]error, len(addresses))
	var lookers sync.WaitGroup
	for i, address := range addresses {
		lookers.Go(func() { servers[i], failures[i] = db.serverAt(ctx, address) })
	}
	lookers.Wait()
	for i, err := range failures {
		switch {
		case err == nil:
			survey.servers = append(survey.servers, servers[i])
		case !pgsession.Refused(err):
			survey.down = append(survey.down, addresses[i])
		}
	}
	return survey
}

func (db *DB) serverAt(ctx context.Context, address *pgx.ConnConfig) (server listedServer, _ error) {
	ctx, cancel := context.WithTimeout(ctx, address.ConnectTimeout+QueryTimeout)
	defer cancel()
	conn, err := db.Visit(ctx, address)
	if err != nil {
		return server, err
	}
	defer Hangup(conn.PgConn())
	server.address = conn.PgConn().Conn().RemoteAddr().String()
	err = conn.QueryRow(ctx, `SELECT system_identifier, pg_catalog.pg_is_in_recovery(),
		pg_catalog.current_setting('default_transaction_read_only')::bool FROM pg_catalog.pg_control_system()`).
		Scan(&server.system, &server.standby, &server.readOnly)
	return server, err
}

// Visit connects to a host of any kind, for one statement. It keeps no session state, since the host may be a pooler.
func (db *DB) Visit(ctx context.Context, host *pgx.ConnConfig) (*pgx.Conn, error) {
	host = host.Copy()
	host.DefaultQueryExecMode = pgx.QueryExecModeExec
	host.RuntimeParams["application_name"], host.RuntimeParams["client_encoding"] = db.name, "UTF8"
	conn, err := pgx.ConnectConfig(ctx, host)
	if err != nil {
		return nil, oneLine{err}
	}
	return conn, nil
}
