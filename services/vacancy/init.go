package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/vacancy/vacancy/pkg/config"
	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/postgres/discover"
	"github.com/vacancy/vacancy/pkg/postgres/doctor"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/table"
)

type initCommand struct {
	config.Database
	Output string `default:"vacancy.toml" placeholder:"FILE" help:"The file to write. It must not exist."`
}

func (c *initCommand) Run(ctx context.Context) error {
	if err := c.CheckName(); err != nil {
		return err
	}
	db, err := primary.OpenForLookups(ctx, string(c.DatabaseURL), c.Name)
	if err != nil {
		return err
	}
	defer db.Close()
	found, err := discover.Propose(ctx, db)
	if err != nil {
		return err
	}
	if len(found.Namespaces) == 0 {
		const none = "found no column that looks like handles, slugs or e-mail addresses, and that Vacancy can use"
		return cure.With(errors.New(strings.Join(append([]string{none}, found.LeftOut...), "; ")),
			"name one yourself, as in `vacancy doctor --table users --column username`")
	}
	if err := writeNew(c.Output, configText(found, c.Name)); err != nil {
		return err
	}
	fmt.Printf("Wrote %s:\n\n", printable(c.Output))
	t := newColumns()
	for _, n := range found.Namespaces {
		t.row("  "+n.Spec.Namespace, n.Spec.Table+"."+n.Spec.Column, string(n.Spec.Match))
	}
	if err := t.Flush(); err != nil {
		return err
	}
	printGrants(found.Namespaces)
	c.printNext(ctx, db, found.Namespaces)
	return nil
}

func writeNew(path, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return cure.With(fmt.Errorf("%s exists already, and is left as it is", path), "name another file with --output")
	}
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}

func printGrants(namespaces []discover.Namespace) {
	var grants []string
	for _, n := range namespaces {
		grants = append(grants, "GRANT USAGE ON SCHEMA "+n.Schema, fmt.Sprintf("GRANT SELECT (%s) ON %s", strings.Join(n.Reads, ", "), n.Spec.Table))
	}
	fmt.Print("\nTo give Vacancy a role of its own:\n\n  CREATE ROLE vacancy LOGIN REPLICATION PASSWORD '…';\n")
	for i, grant := range grants {
		if !slices.Contains(grants[:i], grant) {
			fmt.Printf("  %s TO vacancy;\n", printable(grant))
		}
	}
}

// printNext prints what doctor would find wrong, and the command that follows.
func (c *initCommand) printNext(ctx context.Context, db *primary.DB, namespaces []discover.Namespace) {
	var specs []table.Spec
	for _, n := range namespaces {
		specs = append(specs, n.Spec)
	}
	e := doctor.Examine(ctx, db, specs, true, true)
	if e.Deployment != nil && e.Findings.Err() == nil {
		e.Findings = append(e.Findings, doctor.Publication(ctx, db, e.Deployment))
	}
	for _, f := range e.Findings {
		if f.Level != doctor.OK {
			fmt.Printf("\n%s: %s\ncure: %s\n", f.Level, printable(f.Detail), printable(f.Cure))
		}
	}
	serve := "vacancy serve --config " + printable(shellWord(c.Output))
	if e.Findings.Err() == nil && !db.Pooled() {
		fmt.Printf("\nNext, with VACANCY_DATABASE_URL set:\n\n  %s\n", serve)
		return
	}
	fmt.Printf("\nNext, with VACANCY_DATABASE_URL set to a direct connection, and each failure cured:\n\n  %s\n", serve)
	fmt.Printf("\nOr, with no replication and no filter:\n\n  %s --checker postgres --remember-taken 0\n", serve)
}

func shellWord(text string) string {
	if !strings.ContainsAny(text, " '\"$&;()<>|*?`\\#~") {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
