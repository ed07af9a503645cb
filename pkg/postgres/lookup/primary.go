package lookup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/singleflight"

	"github.com/vacancy/vacancy/pkg/idle"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/table"
	"github.com/vacancy/vacancy/pkg/postgres/watch"
)

// Namespaces share connections, so one that is locked or broken must not wait on them. As soon as
// its statement fails there, its look-ups go to a connection set aside, until one of them succeeds.

const (
	// sharedLockPatience is how long a locked table can hold up the other namespaces, once.
	sharedLockPatience = 100 * time.Millisecond
	// asideLockPatience is how long the troubled namespaces each get in turn.
	asideLockPatience = 400 * time.Millisecond
)

// Primary answers look-ups from the primary, over a fixed number of connections.
type Primary struct {
	db    *primary.DB
	watch *watch.Watch
	rest  *idle.Switch

	shared   *route
	aside    *route                  // is shared, if there is only one namespace
	troubled map[string]*atomic.Bool // by namespace

	pingPool *pgxpool.Pool
	pings    singleflight.Group
	lastPing atomic.Pointer[ping]
}

// route is some connections, and the look-ups that wait for them.
type route struct {
	*coalescer
	pool *pgxpool.Pool
}

// New returns a Primary that uses at most conns connections, and one for Ping. With several
// namespaces, it has one more for those in trouble. resting may be nil.
func New(ctx context.Context, db *primary.DB, w *watch.Watch, resting *idle.Switch, conns int32) (_ *Primary, err error) {
	p := &Primary{db: db, watch: w, rest: resting, troubled: map[string]*atomic.Bool{}}
	for _, name := range w.Deployment().Names() {
		p.troubled[name] = new(atomic.Bool)
	}
	// A pool connects only when it is used, so one that is left over from a failure holds nothing.
	settings, several := table.ConfirmSettings(), len(p.troubled) > 1
	if several {
		settings["lock_timeout"] = sharedLockPatience.String()
	}
	if p.pingPool, err = db.Pool(ctx, 1, pingTimeout, settings); err != nil {
		return nil, err
	}
	p.shared, err = p.newRoute(ctx, conns, settings)
	p.aside = p.shared
	if several && err == nil {
		settings["lock_timeout"] = asideLockPatience.String()
		p.aside, err = p.newRoute(ctx, 1, settings)
	}
	return p, err
}

func (p *Primary) newRoute(ctx context.Context, conns int32, settings map[string]string) (*route, error) {
	pool, err := p.db.Pool(ctx, conns, timeout, settings)
	r := &route{newCoalescer(p.watch, int(conns)), pool}
	r.serve = func(ctx context.Context, parts [][]*request, reviewer *reviewer) { p.serve(ctx, r, parts, reviewer) }
	return r, err
}

func (p *Primary) routes() []*route { return slices.Compact([]*route{p.shared, p.aside}) }

// Close closes the connections.
func (p *Primary) Close() {
	p.pingPool.Close()
	for _, r := range p.routes() {
		r.pool.Close()
	}
}

// Statements returns how many statements have been sent.
func (p *Primary) Statements() (sent uint64) {
	for _, r := range p.routes() {
		sent += r.statements.Load()
	}
	return sent
}

// Run serves look-ups until ctx ends.
func (p *Primary) Run(ctx context.Context) error {
	var workers sync.WaitGroup
	for _, r := range p.routes() {
		r.start(ctx, &workers)
	}
	workers.Wait()
	return nil
}

// Ask answers q, or fails within the time that the caller has left.
func (p *Primary) Ask(ctx context.Context, left time.Duration, q Question) (Answer, error) {
	r := p.shared
	if p.inTrouble(q.Namespace) {
		r = p.aside
	}
	answer, err := r.ask(ctx, left, q)
	if last := p.lastPing.Load(); err != nil && ctx.Err() == nil && last != nil {
		last.sound.Store(false)
	}
	return answer, err
}

func (p *Primary) inTrouble(namespace string) bool {
	return p.troubled[namespace] != nil && p.troubled[namespace].Load()
}

// serve answers some look-ups, or passes them on.
func (p *Primary) serve(ctx context.Context, r *route, parts [][]*request, reviewer *reviewer) {
	described := p.watch.Deployment()
	err := p.ask(ctx, r, parts, reviewer)
	for _, part := range parts {
		name := part[0].Namespace
		switch {
		case err == nil:
			if r == p.aside {
				p.troubled[name].Store(false)
			}
			r.finishUnlessSuperseded(ctx, part, described.Namespace(name))
		case !mayBeOfNamespace(err):
			finish(part, err)
		case len(parts) > 1:
			// One namespace's fault, such as a renamed column, must not fail the others.
			p.serve(ctx, r, [][]*request{part}, reviewer)
		case r != p.aside:
			p.troubled[name].Store(true)
			p.aside.requeue(part)
		default:
			p.retry(ctx, part, described.Namespace(name), err)
		}
	}
}

// mayBeOfNamespace reports whether Postgres took a statement, and answered it with an error.
func mayBeOfNamespace(err error) bool {
	_, connecting := errors.AsType[*pgconn.ConnectError](err)
	return primary.Outdated(err) || primary.Code(err) != "" && !connecting
}

// retry queues one namespace's look-ups again if they may fare better, and otherwise fails them.
func (p *Primary) retry(ctx context.Context, part []*request, described *table.Namespace, err error) {
	again := primary.Locked(err) && p.aside != p.shared
	if primary.Outdated(err) {
		again = p.watch.Redescribe(ctx, described.Name, described)
	}
	if again {
		p.aside.requeue(part)
	} else {
		finish(part, err)
	}
}

// ask sends a statement for each namespace's part, all in one round trip.
func (p *Primary) ask(ctx context.Context, r *route, parts [][]*request, reviewer *reviewer) error {
	// A little longer than the server's own limit, which spares the connection.
	ctx, cancel := context.WithTimeout(ctx, timeout+timeout/4)
	defer cancel()
	err := p.db.OnPrimary(ctx, r.pool, func(conn *pgx.Conn) error {
		// Only now, since callers may have left while we were connecting.
		statements, err := r.compose(parts)
		if err != nil || statements.Len() == 0 {
			return err
		}
		p.watch.QueueReading(statements)
		reviewer.begin(conn.PgConn(), slices.Concat(parts...))
		defer reviewer.end(ctx)
		return p.send(ctx, conn, statements)
	})
	if err != nil {
		return fmt.Errorf("ask Postgres: %w", err)
	}
	return nil
}
