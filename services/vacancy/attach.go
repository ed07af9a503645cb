package main

import (
	"context"
	"fmt"
	"os"

	"github.com/vacancy/vacancy/pkg/config"
	"github.com/vacancy/vacancy/pkg/config/cli"
	"github.com/vacancy/vacancy/pkg/postgres/doctor"
	"github.com/vacancy/vacancy/pkg/postgres/slot"
)

type attachCommand struct {
	databaseFlags
	Tables        cli.TableFlags `embed:"" group:"Table"`
	config.Policy `group:"Policy"`
	DryRun        bool `help:"Print the SQL, and run none of it."`
	Replace       bool `help:"Take over a slot of this name, or let a deployment that watches other columns watch these instead. With --config, that needs no flag while some column stays."`
}

func (c *attachCommand) Run(ctx context.Context, given config.Settings) error {
	if err := config.Validate(&given); err != nil {
		return err
	}
	db, err := openDatabase(ctx, c.Database)
	if err != nil {
		return err
	}
	defer db.Close()
	// The owner need not be the role that streams.
	e := doctor.Examine(ctx, db, given.Specs(false), false, true)
	if err := e.Findings.Err(); err != nil {
		return err
	}
	for _, f := range e.Findings {
		if f.Level == doctor.Warning {
			fmt.Fprintf(os.Stderr, "warning: %s\nhint: %s\n", printable(f.Detail), printable(f.Cure))
		}
	}
	attach, change := slot.Attach, slot.Never
	if c.DryRun {
		attach = slot.AttachSQL
	}
	if c.Replace {
		change = slot.Always
	} else if c.Config != "" {
		change = slot.IfSomeStay
	}
	statements, err := attach(ctx, db, e.Deployment, slot.Request{Change: change, Resume: true})
	if err != nil {
		return err
	}
	// All of the output is SQL, so that it can go to psql or to a reviewer.
	if len(statements) == 0 {
		fmt.Printf("-- Already attached as %s.\n", c.Name)
		return nil
	}
	fmt.Printf("BEGIN;\n%s;\n", slot.LockTimeoutSQL)
	for _, statement := range statements {
		fmt.Printf("%s;\n", printable(statement))
	}
	fmt.Println("COMMIT;")
	if !c.DryRun {
		fmt.Printf("-- Attached as %s. `vacancy serve` makes the slot.\n", c.Name)
	}
	return nil
}
