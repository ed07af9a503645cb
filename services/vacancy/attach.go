package main

import (
	"context"
	"fmt"
	"os"

	"github.com/vacancy/vacancy/internal/process"
	"github.com/vacancy/vacancy/pkg/source"
)

type attachCommand struct {
	databaseFlags
	tableFlags
	DryRun bool `help:"Print the SQL, and run none of it."`
}

func (c *attachCommand) Run(ctx context.Context) error {
	specs, err := c.specs()
	if err != nil {
		return err
	}
	db, err := c.open(ctx)
	if err != nil {
		return err
	}
	defer db.Close()
	// The owner need not be the role that streams.
	s, findings := process.Examine(ctx, db, specs, false, true)
	if err := findings.Err(); err != nil {
		return err
	}
	for _, f := range findings {
		if f.Level == source.Warning {
			fmt.Fprintf(os.Stderr, "warning: %s\nhint: %s\n", printable(f.Detail), printable(f.Cure))
		}
	}
	attach := db.Attach
	if c.DryRun {
		attach = db.AttachSQL
	}
	statements, err := attach(ctx, s)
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
	if fmt.Println("COMMIT;"); !c.DryRun {
		fmt.Printf("-- Attached as %s. `vacancy serve` makes the slot.\n", c.Name)
	}
	return nil
}
