package main

import (
	"context"
	"fmt"

	"github.com/vacancy/vacancy/internal/process"
	"github.com/vacancy/vacancy/pkg/source"
)

type doctorCommand struct {
	databaseFlags
	tableFlags
	checkerFlag
	JSON bool `help:"Print JSON."`
}

// diagnosis is what doctor prints.
type diagnosis struct {
	OK         bool            `json:"ok"`
	Findings   source.Findings `json:"findings"`
	ConfirmSQL string          `json:"confirming_sql,omitempty"`
}

func (c *doctorCommand) Run(ctx context.Context) error {
	specs, err := c.specs()
	if err != nil {
		return err
	}
	db, err := c.open(ctx)
	if err != nil {
		return err
	}
	defer db.Close()
	filtering := c.Checker != process.Postgres
	s, findings := process.Examine(ctx, db, specs, filtering, filtering)
	if s != nil && filtering && !findings.Fails("table") {
		findings = append(append(findings, process.ExamineKey(ctx, db, s)...), db.DiagnosePublication(ctx, s))
	}
	if filtering && !findings.Fails("connection") {
		probes, err := db.DiagnoseProbes(ctx)
		if err != nil {
			probes = source.Findings{source.Failed("probes", err)}
		}
		findings = append(findings, probes...)
	}
	d := diagnosis{OK: findings.Err() == nil, Findings: findings}
	if s != nil {
		d.ConfirmSQL = s.ConfirmSQL()
	}
	if err := c.print(d); err != nil || d.OK {
		return err
	}
	return errNo
}

func (c *doctorCommand) print(d diagnosis) error {
	if c.JSON {
		return printJSON(d)
	}
	t := newTable()
	for _, f := range d.Findings {
		t.row(string(f.Level), f.Check, f.Detail)
		if f.Cure != "" {
			t.row("", "", "cure: "+f.Cure)
		}
	}
	if err := t.Flush(); err != nil {
		return err
	}
	if d.ConfirmSQL != "" {
		fmt.Printf("\nPostgres confirms names with:\n\n%s\n", printableLines(d.ConfirmSQL))
	}
	if d.OK {
		fmt.Println("\nVacancy can run on this database.")
	} else {
		fmt.Println("\nVacancy cannot run on this database until each failure is cured.")
	}
	return nil
}
