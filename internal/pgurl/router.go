package pgurl

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// router prepares each new connection to one connection string.
type router struct{ text string }

func (r *router) prepare(_ context.Context, conn *pgx.ConnConfig) error {
	config, _, err := read(r.text)
	if err != nil {
		return err
	}
	// pgx keeps the client's certificate in a private field, so the fresh config has
	// to replace the caller's. What callers set is carried over.
	fresh := config.ConnConfig.Config
	fresh.RuntimeParams, fresh.ConnectTimeout = conn.RuntimeParams, conn.ConnectTimeout
	fresh.ValidateConnect, fresh.AfterConnect = conn.ValidateConnect, conn.AfterConnect
	conn.Config = fresh
	return nil
}
