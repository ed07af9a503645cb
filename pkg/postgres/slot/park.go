package slot

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/table"
)

// ParkedName returns the name of the slot that keeps a deployment's position between two sessions.
func ParkedName(name string) string { return name + "_next" }

// Hold is a connection that has a temporary slot. Postgres ends it after IdleLimit.
type Hold struct {
	Holder uint32 // its Postgres process

	conn *pgx.Conn
	name string
}

// Park copies the deployment's slot, in use or not, so that its position outlives it for a moment.
func Park(ctx context.Context, db *primary.DB) (*Hold, error) {
	return hold(ctx, db, ParkedName(db.Name()), `pg_copy_logical_replication_slot(`+table.Literal(db.Name())+`, $1, true)`)
}

// Claim takes the deployment's name, as a worker does, but with a slot that keeps nothing and waits for no one.
func Claim(ctx context.Context, db *primary.DB) (*Hold, error) {
	return hold(ctx, db, db.Name(), `pg_create_physical_replication_slot($1, false, true)`)
}

func hold(ctx context.Context, db *primary.DB, name, create string) (*Hold, error) {
	conn, err := db.Connect(ctx, map[string]string{"idle_session_timeout": IdleLimit.String()})
	if err != nil {
		return nil, err
	}
	h := &Hold{conn: conn, name: name}
	if err := conn.QueryRow(ctx, "SELECT pg_backend_pid() FROM "+create, name).Scan(&h.Holder); err != nil {
		primary.Hangup(conn.PgConn())
		return nil, fmt.Errorf("create slot %s: %w", name, err)
	}
	return h, nil
}

// Release drops the slot. A nil Hold has none.
func (h *Hold) Release() {
	if h == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	// Hanging up drops it too, but only a moment later, when its name may be needed again.
	_, _ = h.conn.Exec(ctx, `SELECT pg_drop_replication_slot($1)`, h.name)
	primary.Hangup(h.conn.PgConn())
}

// Unpark makes the deployment's slot, on a replication connection, as a copy of the parked one.
func Unpark(ctx context.Context, db *primary.DB, conn *pgconn.PgConn, kind Kind) error {
	ctx, cancel := context.WithTimeout(ctx, primary.QueryTimeout)
	defer cancel()
	statement := fmt.Sprintf("SELECT pg_catalog.pg_copy_logical_replication_slot(%s, %s, %t)",
		table.Literal(ParkedName(db.Name())), table.Literal(db.Name()), kind != Permanent)
	if err := conn.Exec(ctx, statement).Close(); err != nil {
		return fmt.Errorf("copy slot %s: %w", ParkedName(db.Name()), err)
	}
	return nil
}
