package main

import (
	"context"

	"github.com/vacancy/vacancy/internal/settings"
	"github.com/vacancy/vacancy/internal/settings/cli"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
)

// databaseFlags lead a command to Postgres.
type databaseFlags struct {
	cli.ConfigFlag
	settings.Database
}

func openDatabase(ctx context.Context, d settings.Database) (*primary.DB, error) {
	if err := d.CheckName(); err != nil {
		return nil, err
	}
	return primary.Open(ctx, d.DatabaseURL, d.Name)
}
