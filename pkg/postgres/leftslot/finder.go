// Package leftslot finds what Vacancy has left behind: the deployment's slot on servers that are no longer the primary, and
// deployments in this database that have no worker. A slot that no one reads keeps WAL and, through hot_standby_feedback,
// stops the primary's catalogs being vacuumed. All is reported, and nothing is dropped.
package leftslot

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/postgres/pgurl"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/slot"
	"github.com/vacancy/vacancy/pkg/wait"
)

const (
	// patience outlasts the 10 seconds in which Patroni advances its copy of a slot.
	// It is also the time between looks at a slot that is suspect or left.
	patience = 12 * time.Second
	// seldom is the time between looks at a host where all is well.
	seldom = 5 * time.Minute
	// A host that cannot be judged is tried less and less often. A former primary is
	// usually down for a while.
	firstRetry, slowestRetry = time.Second, time.Minute
	// noticeEvery is how often the primary's run is compared, which costs no query.
	noticeEvery = 250 * time.Millisecond
)

// Finder looks at each host by itself, so that a silent one holds up no other.
type Finder struct {
	// Unstreamed is set if this deployment needs no worker, so that its own publication is a leftover too.
	Unstreamed bool

	db        *primary.DB
	hosts     []*host
	leftovers atomic.Pointer[[]slot.Leftover]
}

// lister reads a URL's hosts, with their secrets as they are at that moment.
type lister func() ([]*pgx.ConnConfig, error)

type host struct {
	address string
	list    lister // of the URL that names it
	judge   judge
	left    atomic.Bool
}

// New makes no connection yet. lookupURL may be empty.
func New(db *primary.DB, lookupURL string) (*Finder, error) {
	f := &Finder{db: db}
	f.leftovers.Store(new([]slot.Leftover))
	if err := f.add(db.Hosts); err != nil {
		return nil, err
	}
	if len(f.hosts) == 1 { // which is the primary
		f.hosts = nil
	}
	if lookupURL == "" {
		return f, nil
	}
	target, err := pgurl.ParseAny(lookupURL)
	if err == nil {
		err = f.add(target.EachHost)
	}
	if err != nil {
		return nil, fmt.Errorf("--lookup-url: %w", err)
	}
	return f, nil
}

func (f *Finder) add(list lister) error {
	configs, err := list()
	if err != nil {
		return err
	}
	for _, config := range configs {
		address := addressOf(config)
		if !slices.ContainsFunc(f.hosts, func(h *host) bool { return h.address == address }) {
			f.hosts = append(f.hosts, &host{address: address, list: list, judge: judge{patience: patience}})
		}
	}
	return nil
}

func addressOf(config *pgx.ConnConfig) string {
	return net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port)))
}

// Problem says what was left, if anything was, with the cure of each.
func (f *Finder) Problem() cure.Fault {
	var addresses []string
	for _, h := range f.hosts {
		if h.left.Load() {
			addresses = append(addresses, h.address)
		}
	}
	var causes, cures []string
	add := func(err error) { causes, cures = append(causes, err.Error()), append(cures, cure.Of(err)) }
	if len(addresses) > 0 {
		add(f.explain(strings.Join(addresses, " and ")))
	}
	for _, l := range *f.leftovers.Load() {
		add(l.Problem())
	}
	return cure.Fault{Cause: strings.Join(causes, "; "), Cure: strings.Join(cures, "; ")}
}

func (f *Finder) explain(where string) error {
	const (
		problem = "slot %s was left on %s, where no one reads it, so it keeps WAL and can stop the primary's catalogs being vacuumed"
		remedy  = "run SELECT pg_drop_replication_slot('%s') there, and not on the primary, as a role with REPLICATION"
	)
	name := f.db.Name() // which has no character to escape
	return cure.With(fmt.Errorf(problem, name, where), remedy, name)
}

// Run keeps Problem up to date until ctx ends.
func (f *Finder) Run(ctx context.Context, log *slog.Logger) error {
	var lookers sync.WaitGroup
	for _, h := range f.hosts {
		lookers.Go(func() { f.follow(ctx, h, log) })
	}
	f.followLeftovers(ctx, log)
	lookers.Wait()
	return nil
}

// follow looks at h whenever that is due, and as soon as the primary changes.
func (f *Finder) follow(ctx context.Context, h *host, log *slog.Logger) {
	retries := wait.Backoff{First: firstRetry, Most: slowestRetry}
	primary, due := f.db.Server(), time.Now()
	for wait.Sleep(ctx, min(noticeEvery, time.Until(due))) {
		if now := f.db.Server(); now != primary {
			primary = now
			retries.Reset()
		} else if time.Now().Before(due) {
			continue
		}
		found, err := f.look(ctx, h)
		if err != nil {
			log.Debug("could not look for a slot left behind", "host", h.address, "error", err)
		}
		// A host that cannot be reached has no warning, or a retired one would have it for ever.
		known := h.left.Swap(found == left)
		if found == left && !known {
			log.Warn(cure.Line(f.explain(h.address)))
		}
		switch found {
		case unsettled:
			due = time.Now().Add(retries.Next())
			continue
		case harmless:
			due = time.Now().Add(seldom)
		case suspect, left:
			due = time.Now().Add(h.judge.patience)
		}
		retries.Reset()
	}
}

// look returns unsettled with any error.
func (f *Finder) look(ctx context.Context, h *host) (verdict, error) {
	// The URL is read for each connection, since a password or certificate may have changed.
	configs, err := h.list()
	if err != nil {
		return unsettled, err
	}
	i := slices.IndexFunc(configs, func(config *pgx.ConnConfig) bool { return addressOf(config) == h.address })
	if i < 0 {
		return unsettled, errors.New("the connection settings no longer name this host")
	}
	before := f.db.Server()
	there, err := slot.ReadOn(ctx, f.db, configs[i])
	if err != nil {
		return unsettled, err
	}
	var primary slot.State
	if there.Holds {
		if primary, err = slot.Read(ctx, f.db); err != nil {
			return unsettled, err
		}
		// Otherwise the primary itself, seen before a restart, could pass for another server.
		if primary.Server != before {
			return unsettled, errors.New("the primary changed meanwhile")
		}
	}
	return h.judge.see(there, primary, time.Now()), nil
}
