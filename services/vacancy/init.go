package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/vacancy/vacancy/pkg/config"
	"github.com/vacancy/vacancy/pkg/config/cli"
	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/postgres/discover"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
)

// mostListed is how many candidates, or columns left out, init goes into. A deployment has at most 32 namespaces.
const mostListed = 31

type initCommand struct {
	config.Database
	Table  string `placeholder:"TABLE" help:"The table of the handles, as SQL names it. Default: the one that people log in with."`
	Column string `placeholder:"COLUMN" help:"Their column."`
	Output string `default:"vacancy.toml" placeholder:"FILE" help:"The file to write. It must not exist."`
}

// proposal is all that init has decided.
type proposal struct {
	name       string
	namespaces []discover.Namespace // only the first is on
	leftOut    []string
	noFilter   error // why the checker is postgres
}

func (c *initCommand) open(ctx context.Context) (*primary.DB, error) {
	if err := c.CheckName(); err != nil {
		return nil, err
	}
	return primary.OpenForLookups(ctx, string(c.DatabaseURL), c.Name)
}

func (c *initCommand) Run(ctx context.Context, in *cli.Input) error {
	p, err := c.propose(ctx, in.Given("name"))
	if err != nil {
		return err
	}
	// All that follows depends on the deployment's name.
	c.Name = p.name
	db, err := c.open(ctx)
	if err != nil {
		return err
	}
	defer db.Close()
	on := &p.namespaces[0]
	if p.noFilter, err = on.Unstreamable(ctx, db); err != nil {
		return err
	}
	setup, err := on.SetupSQL(ctx, db, p.noFilter == nil)
	if err != nil {
		return err
	}
	if err := writeNew(c.Output, p.fileText()); err != nil {
		return err
	}
	if err := p.print(c.Output); err != nil {
		return err
	}
	c.printNext(p, setup, examine(ctx, db, p))
	return nil
}

func (c *initCommand) propose(ctx context.Context, named bool) (p proposal, _ error) {
	db, err := c.open(ctx)
	if err != nil {
		return p, err
	}
	defer db.Close()
	slow := time.AfterFunc(time.Second, func() { fmt.Fprintln(os.Stderr, "Reading the catalogs of a large database…") })
	found, err := discover.Find(ctx, db, c.Table, c.Column)
	slow.Stop()
	if err == nil && found.Chosen == nil {
		found.Chosen, err = choose(ctx, found)
	}
	if err != nil {
		return p, err
	}
	on, err := discover.Settings(ctx, db, *found.Chosen)
	if err != nil {
		return p, err
	}
	on.TryOnData(ctx, db)
	p = proposal{name: c.Name, namespaces: []discover.Namespace{on}, leftOut: found.LeftOut}
	others := slices.DeleteFunc(found.Candidates, func(c discover.Candidate) bool { return c.String() == on.String() })
	for _, candidate := range others[:min(len(others), mostListed)] {
		switch n, err := discover.Settings(ctx, db, candidate); {
		case errors.Is(err, discover.ErrUnknownRule):
			p.leftOut = append(p.leftOut, fmt.Sprint(candidate, ": ", err))
		case err != nil:
			return p, err
		default:
			p.namespaces = append(p.namespaces, n)
		}
	}
	p.leftOut = shortList(p.leftOut)
	if more := len(others) - mostListed; more > 0 {
		p.leftOut = append(p.leftOut, plural(more, "further candidate")+": a deployment has at most 32 namespaces")
	}
	discover.Name(p.namespaces)
	if !named {
		p.name, err = on.FreeName(ctx, db, c.Name)
	}
	return p, err
}

func shortList(lines []string) []string {
	if len(lines) <= mostListed {
		return lines
	}
	return append(lines[:mostListed:mostListed], fmt.Sprintf("and %d more", len(lines)-mostListed))
}

// choose lists the candidates, and asks for one if there is someone to ask.
func choose(ctx context.Context, found discover.Found) (*discover.Candidate, error) {
	const keys = `column of tokens, codes or links gets kind = "key"`
	if len(found.Candidates) == 0 {
		return nil, cure.With(errors.New(strings.Join(append([]string{"found no column that looks like handles"}, shortList(found.LeftOut)...), "; ")),
			"name one, as in `vacancy init --table users --column username`; a "+keys)
	}
	fmt.Print("Vacancy cannot tell which column has the handles that people log in with. These are the candidates:\n\n")
	listed, t := found.Candidates[:min(len(found.Candidates), mostListed)], newColumns()
	for i, c := range listed {
		t.row(fmt.Sprintf("%4d", i+1), string(c.Kind), c.String())
	}
	if more := len(found.Candidates) - len(listed); more > 0 {
		t.row("", "", fmt.Sprintf("and %d more", more))
	}
	if err := t.Flush(); err != nil {
		return nil, err
	}
	printLeftOut(shortList(found.LeftOut))
	if isTerminal(os.Stdin) && isTerminal(os.Stdout) {
		if number := askNumber(ctx, len(listed)); number > 0 {
			return &listed[number-1], nil
		}
	}
	fmt.Printf("\nNothing was written. Choose one, or any other column, as in:\n\n  vacancy init --table %s --column %s\n\nA %s.\n",
		printable(shellWord(listed[0].Table())), printable(shellWord(listed[0].Column())), keys)
	return nil, errNo
}

// askNumber returns one from 1 to most, or 0 if the person gives none.
func askNumber(ctx context.Context, most int) int {
	chosen := make(chan int, 1)
	go func() {
		defer close(chosen)
		for lines := bufio.NewScanner(os.Stdin); ; {
			fmt.Printf("\nWhich is it, from 1 to %d? Enter stops. ", most)
			lines.Scan()
			answer := strings.TrimSpace(lines.Text())
			if number, _ := strconv.Atoi(answer); answer == "" || 1 <= number && number <= most {
				chosen <- number
				return
			}
		}
	}()
	select {
	case number := <-chosen:
		return number
	case <-ctx.Done():
		return 0
	}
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
