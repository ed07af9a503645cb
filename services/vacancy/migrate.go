package main

import (
	"context"
	"fmt"

	"github.com/vacancy/vacancy/pkg/postgres/users"
)

type migrateCommand struct{ databaseFlags }

func (c *migrateCommand) Run(ctx context.Context) error {
	db, err := openDatabase(ctx, c.Database)
	if err != nil {
		return err
	}
	defer db.Close()
	applied, err := users.Migrate(ctx, db)
	if err != nil {
		return err
	}
	fmt.Printf("Table users is up to date (%s applied).\n", plural(applied, "migration"))
	return nil
}
