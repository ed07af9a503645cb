package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/vacancy/vacancy/pkg/check/namespace"
	"github.com/vacancy/vacancy/pkg/config"
	"github.com/vacancy/vacancy/pkg/config/cli"
	"github.com/vacancy/vacancy/pkg/postgres/doctor"
	"github.com/vacancy/vacancy/pkg/postgres/leftslot"
	"github.com/vacancy/vacancy/pkg/postgres/standby"
	"github.com/vacancy/vacancy/services/process"
	"github.com/vacancy/vacancy/services/server"
)

type doctorCommand struct {
	cli.ServeFlags
	PrintConfig bool `help:"Print these settings as a file for --config, less any secrets, and check nothing."`
	JSON        bool `help:"Print JSON."`
}

// diagnosis is what doctor prints.
type diagnosis struct {
	OK       bool            `json:"ok"`
	Findings doctor.Findings `json:"findings"`
	// Working names the namespaces that serve would start with, when others fail.
	Working    []string `json:"working_namespaces,omitempty"`
	ConfirmSQL string   `json:"confirming_sql,omitempty"`
	// Namespaces stands in place of ConfirmSQL, where they are named.
	Namespaces map[string]string `json:"confirming_sql_by_namespace,omitempty"`
}

func (c *doctorCommand) Run(ctx context.Context, in *cli.Input, given config.Settings) error {
	if c.PrintConfig {
		text, err := given.Format(in.Given)
		if err == nil {
			_, err = namespace.Load(given.Namespaces, given.DefaultNamespace)
		}
		if err == nil {
			_, err = fmt.Print(text)
		}
		return err
	}
	checked, err := process.NewConfig(given, nil)
	if err != nil {
		return err
	}
	if err := server.CheckTokens(server.Config{Config: checked}); err != nil {
		return err
	}
	db, err := checked.OpenDatabase(ctx)
	if err != nil {
		return err
	}
	defer db.Close()
	filtering := c.Checker != config.Postgres
	e := doctor.Examine(ctx, db, given.Specs(c.RememberTaken > 0), filtering, filtering)
	s, findings := e.Deployment, e.Findings
	if s != nil && findings.Fails("table") {
		s = s.Only(e.Working...)
	}
	if s != nil && len(s.Tables) > 0 && filtering {
		findings = append(append(findings, doctor.ExamineKey(ctx, db, s)...), doctor.Publication(ctx, db, s))
	}
	if filtering && !findings.Fails("connection") {
		probes, err := doctor.Probes(ctx, db)
		if err != nil {
			probes = doctor.Findings{doctor.Failed("probes", err)}
		}
		findings = append(append(findings, probes...), doctor.Worth(ctx, db))
		if c.FailoverSlot {
			findings = append(findings, doctor.Failover(ctx, db))
		}
	}
	if s != nil && len(s.Tables) > 0 && c.LookupURL != "" {
		findings = append(findings, standby.Diagnose(ctx, db, s, string(c.LookupURL), c.MaxStaleness))
	}
	// A --lookup-url that cannot be parsed has its own finding.
	if finder, err := leftslot.New(db, string(c.LookupURL)); err == nil && !findings.Fails("connection") {
		finder.Unstreamed = !filtering
		findings = append(findings, finder.Diagnose(ctx)...)
	}
	d := diagnosis{OK: findings.Err() == nil, Findings: findings}
	if !d.OK && findings[len(e.Findings):].Err() == nil {
		d.Working = e.Working
	}
	if e.Deployment != nil {
		d.Namespaces = map[string]string{}
		for _, name := range e.Deployment.Names() {
			if described := e.Deployment.Namespace(name); described.Unusable() == nil {
				d.Namespaces[name] = described.ConfirmSQL()
			}
		}
		d.ConfirmSQL = d.Namespaces[""]
		delete(d.Namespaces, "")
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
	t := newColumns()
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
	for _, name := range slices.Sorted(maps.Keys(d.Namespaces)) {
		fmt.Printf("\nPostgres confirms %s with:\n\n%s\n", name, printableLines(d.Namespaces[name]))
	}
	switch {
	case d.OK:
		fmt.Println("\nVacancy can run on this database.")
	case len(d.Working) > 0:
		fmt.Printf("\nVacancy can run for %s, and takes up the other namespaces once each failure is cured.\n", strings.Join(d.Working, ", "))
	default:
		fmt.Println("\nVacancy cannot run on this database until each failure is cured.")
	}
	return nil
}
