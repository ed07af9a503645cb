package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/postgres/doctor"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/table"
)

func (p proposal) print(file string) error {
	fmt.Printf("Wrote %s:\n\n", printable(file))
	t := newColumns()
	for i, n := range p.namespaces {
		state := "off: commented out, and private"
		switch {
		case i == 0 && n.Private:
			state = "on, for holders of a token"
		case i == 0:
			state = "on, for anyone"
		}
		t.row("  "+n.Spec.Namespace, n.String(), string(n.Rule), state)
	}
	if err := t.Flush(); err != nil {
		return err
	}
	if notes := p.namespaces[0].Notes; len(notes) > 0 {
		fmt.Printf("\n%s: %s\n", printable(p.namespaces[0].String()), printable(strings.Join(notes, " ")))
	}
	printLeftOut(p.leftOut)
	if p.noFilter != nil {
		fmt.Printf("\nThe file has checker = \"postgres\", since %s.\n%s\nTo have one, %s. Then delete that line.\n",
			printable(p.noFilter.Error()), filterAdds, printable(cure.Of(p.noFilter)))
	}
	return nil
}

const filterAdds = "A filter would answer for free names with no query, and find every imitation of a name within a second of its signup."

func printLeftOut(lines []string) {
	if len(lines) > 0 {
		fmt.Println("\nLeft out:")
	}
	for _, line := range lines {
		fmt.Println(" ", printable(line))
	}
}

// examine returns what doctor would find, for the role that init was given.
func examine(ctx context.Context, db *primary.DB, p proposal) doctor.Findings {
	streams := p.noFilter == nil
	e := doctor.Examine(ctx, db, []table.Spec{p.namespaces[0].Spec}, streams, streams)
	if streams && e.Findings.Err() == nil {
		return append(e.Findings, doctor.Publication(ctx, db, e.Deployment))
	}
	return e.Findings
}

func (c *initCommand) printNext(p proposal, setup []string, findings doctor.Findings) {
	lead, url := "To give Vacancy a role of its own, run this as an administrator, with a password of your choice", "set"
	for _, f := range findings {
		switch {
		case f.Level == doctor.Failure:
			lead = "This role cannot serve: " + printable(f.Detail) + ".\nSo run this as an administrator, with a password of your choice"
			url = "set to log in as vacancy"
		case f.Level == doctor.Warning && f.Check != "match rule": // the notes have said how the rule was chosen
			fmt.Printf("\nwarning: %s\ncure: %s\n", printable(f.Detail), printable(f.Cure))
		}
	}
	fmt.Printf("\n%s:\n\n", lead)
	for _, statement := range setup {
		fmt.Printf("  %s;\n", printable(statement))
	}
	fmt.Printf("\nNext, with VACANCY_DATABASE_URL %s:\n\n", url)
	if p.namespaces[0].Private {
		fmt.Println(`  export VACANCY_API_TOKEN="$(openssl rand -hex 16)"`)
	}
	fmt.Printf("  vacancy serve --config %s\n", printable(shellWord(c.Output)))
}

func shellWord(text string) string {
	if !strings.ContainsAny(text, " '\"$&;()<>|*?`\\#~") {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
