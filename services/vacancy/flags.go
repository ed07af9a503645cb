package main

import (
	"context"

	"github.com/vacancy/vacancy/pkg/config"
	"github.com/vacancy/vacancy/pkg/config/cli"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
)

// databaseFlags lead a command to Postgres.
type databaseFlags struct {
	cli.ConfigFlag
	config.Database
}

func openDatabase(ctx context.Context, d config.Database) (*primary.DB, error) {
	if err := d.CheckName(); err != nil {
		return nil, err
	}
	return primary.Open(ctx, string(d.DatabaseURL), d.Name)
}
