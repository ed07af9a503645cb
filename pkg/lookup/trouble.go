package lookup

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/vacancy/vacancy/pkg/source"
)

// Namespaces share connections, so one that is locked or broken must not wait on them. As soon as
// its statement fails there, its look-ups go to a connection set aside, until one of them succeeds.

const (
	// sharedLockPatience is how long a locked table can hold up the other namespaces, once.
	sharedLockPatience = 100 * time.Millisecond
	// asideLockPatience is how long the troubled namespaces each get in turn.
	asideLockPatience = 400 * time.Millisecond
)

var errTroubled = errors.New("the namespace's look-ups are failing on the primary")

// trouble is what the coalescers of one process know of their namespaces' faults.
type trouble struct {
	aside    *Coalescer
	troubled map[string]*atomic.Bool
}

func (c *Coalescer) prepareForTrouble(ctx context.Context, names []string) error {
	settings := source.ConfirmSettings()
	settings["lock_timeout"] = asideLockPatience.String()
	aside, err := open(ctx, c.db, c.watch, 1, settings)
	if err != nil {
		return err
	}
	c.trouble = &trouble{aside: aside, troubled: map[string]*atomic.Bool{}}
	aside.trouble = c.trouble
	for _, name := range names {
		c.trouble.troubled[name] = new(atomic.Bool)
	}
	return nil
}

func (c *Coalescer) isAside() bool { return c.trouble != nil && c.trouble.aside == c }

func (t *trouble) has(namespace string) bool {
	return t != nil && t.troubled[namespace] != nil && t.troubled[namespace].Load()
}

func (t *trouble) mark(namespace string, troubled bool) { t.troubled[namespace].Store(troubled) }

// mayBeOfNamespace reports whether Postgres took a statement, and answered it with an error.
func mayBeOfNamespace(err error) bool {
	_, connecting := errors.AsType[*pgconn.ConnectError](err)
	return source.Outdated(err) || source.Code(err) != "" && !connecting
}
