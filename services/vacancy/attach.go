package main

import (
	"context"
	"fmt"
	"os"

	"github.com/vacancy/vacancy/internal/run/process"
	"github.com/vacancy/vacancy/internal/settings"
	"github.com/vacancy/vacancy/pkg/source"
)

type attachCommand struct {
	databaseFlags
	Tables          any `embed:"" group:"Table"`
	settings.Policy `group:"Policy"`
	DryRun          bool `help:"Print the SQL, and run none of it."`
	Replace         bool `help:"Let a deployment that watches other columns watch these instead. With --config, that needs no flag while some column stays."`
}

func (c *attachCommand) Run(ctx context.Context, given settings.Settings) error {
	if err := settings.Validate(&given); err != nil {
		return err
	}
	db, err := openDatabase(ctx, c.Database)
	if err != nil {
		return err
	}
	defer db.Close()
	// The owner need not be the role that streams.
	e := process.Examine(ctx, db, given.Specs(false), false, true)
	if err := e.Findings.Err(); err != nil {
		return err
	}
	for _, f := range e.Findings {
		if f.Level == source.Warning {
			fmt.Fprintf(os.Stderr, "warning: %s\nhint: %s\n", printable(f.Detail), printable(f.Cure))
		}
	}
	attach, change := db.Attach, source.Never
	if c.DryRun {
		attach = db.AttachSQL
	}
	if c.Replace {
		change = source.Always
	} else if c.Config != "" {
		change = source.IfSomeStay
	}
	statements, err := attach(ctx, e.Source, change)
	if err != nil {
		return err
	}
	// All of the output is SQL, so that it can go to psql or to a reviewer.
	if len(statements) == 0 {
		fmt.Printf("-- Already attached as %s.\n", c.Name)
		return nil
	}
	fmt.Printf("BEGIN;\n%s;\n", source.LockTimeoutSQL)
	for _, statement := range statements {
		fmt.Printf("%s;\n", printable(statement))
	}
	fmt.Println("COMMIT;")
	if !c.DryRun {
		fmt.Printf("-- Attached as %s. `vacancy serve` makes the slot.\n", c.Name)
	}
	return nil
}
