// Package users is Vacancy's own users table, the only one that it writes to.
package users

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"

	"github.com/vacancy/vacancy/migrations"
	"github.com/vacancy/vacancy/pkg/postgres/catalog"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
)

const (
	conns      = 4
	timeout    = 10 * time.Second
	maxWaiting = 1000
)

// Migrate brings the table up to date, and returns how many migrations that took.
func Migrate(ctx context.Context, db *primary.DB) (applied int, err error) {
	if err := catalog.CheckOwn(ctx, db); err != nil && !errors.Is(err, catalog.ErrNotMigrated) {
		return 0, err
	}
	locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, 60))
	if err != nil {
		return 0, fmt.Errorf("migrate: %w", err)
	}
	pool, err := db.Pool(ctx, 2, 0, nil)
	if err != nil {
		return 0, err
	}
	defer pool.Close()
	// A version table of our own, since the application may use goose too.
	provider, err := goose.NewProvider(goose.DialectPostgres, stdlib.OpenDBFromPool(pool), migrations.Files,
		goose.WithTableName("vacancy_migrations"), goose.WithSessionLocker(locker))
	if err != nil {
		return 0, fmt.Errorf("migrate: %w", err)
	}
	defer provider.Close()
	results, err := provider.Up(ctx)
	if err != nil {
		return 0, fmt.Errorf("migrate: %w", err)
	}
	return len(results), nil
}

// Table adds names.
type Table struct {
	pool    *pgxpool.Pool
	waiting atomic.Int32
}

// Open returns the table, which must have been migrated.
func Open(ctx context.Context, db *primary.DB) (*Table, error) {
	if err := catalog.CheckOwn(ctx, db); err != nil {
		return nil, err
	}
	pool, err := db.Pool(ctx, conns, timeout, nil)
	if err != nil {
		return nil, err
	}
	return &Table{pool: pool}, nil
}

// Close closes the connections.
func (t *Table) Close() { t.pool.Close() }

// Insert adds those of names that are free, and returns how many. It never looks
// first: the unique index picks the winner of a race.
func (t *Table) Insert(ctx context.Context, names ...string) (int64, error) {
	defer t.waiting.Add(-1)
	waiting := t.waiting.Add(1)
	if waiting > maxWaiting {
		return 0, errors.New("too many signups are waiting for Postgres")
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	tag, err := t.pool.Exec(ctx, `INSERT INTO users (username) SELECT unnest($1::text[]) ON CONFLICT ((lower(username))) DO NOTHING`, names)
	if err != nil {
		return 0, fmt.Errorf("insert into users: %w", err)
	}
	return tag.RowsAffected(), nil
}

// Any returns one stored name, or "" if there is none.
func (t *Table) Any(ctx context.Context) (string, error) {
	var name string
	if err := t.pool.QueryRow(ctx, `SELECT coalesce((SELECT username FROM users ORDER BY id LIMIT 1), '')`).Scan(&name); err != nil {
		return "", fmt.Errorf("read users: %w", err)
	}
	return name, nil
}
