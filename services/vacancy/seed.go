package main

import (
	"context"
	"fmt"

	"github.com/vacancy/vacancy/pkg/config"
	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/names/policy"
	"github.com/vacancy/vacancy/pkg/postgres/users"
	"github.com/vacancy/vacancy/services/process"
)

const seedBatch = 10_000

type seedCommand struct {
	databaseFlags
	Users int    `required:"" xor:"what" placeholder:"N" help:"Add this many plausible users. They are always the same ones."`
	File  string `required:"" xor:"what" placeholder:"FILE" help:"Add the names in a file, or - for standard input."`
	listFlags
	config.Policy `group:"Policy"`
}

func (c *seedCommand) Run(ctx context.Context, given config.Settings) error {
	if err := config.Between("users", c.Users, 0, 1_000_000_000); err != nil {
		return err
	}
	if c.File == "" && c.listFlags != (listFlags{}) {
		return errNoList
	}
	db, err := openDatabase(ctx, c.Database)
	if err != nil {
		return err
	}
	defer db.Close()
	table, err := users.Open(ctx, db)
	if err != nil {
		return err
	}
	defer table.Close()
	s := &seeder{table: table}
	if c.File == "" {
		err = s.generate(ctx, c.Users)
	} else {
		err = c.load(ctx, s, given)
	}
	fmt.Printf("Added %s; %d already there.\n", plural(s.added, "user"), s.present)
	return err
}

// load adds the names that signup would accept, as signup would store them.
func (c *seedCommand) load(ctx context.Context, s *seeder, given config.Settings) error {
	own, err := process.NewConfig(given, nil)
	if err != nil {
		return err
	}
	rules := own.Namespaces.Default.Policy()
	list, err := c.openList(c.File)
	if err != nil {
		return err
	}
	defer list.close()
	var invalid int
	for line := range list.Names() {
		if name, broken := rules.Apply(line); broken != "" {
			if broken != policy.Reserved {
				invalid++
			}
			list.skip(line, rules.Explain(broken))
		} else if err := s.add(ctx, name); err != nil {
			return err
		}
		list.showProgress()
	}
	if err := s.flush(ctx); err != nil {
		return err
	}
	list.summarize()
	if list.Err() == nil && invalid == list.Count {
		return cure.With(fmt.Errorf("every name in %s is invalid", list.Name),
			"if it is a table or JSON, give --format and --field; if not, see --name-pattern, --min-length and --max-length")
	}
	return list.Err()
}

// seeder adds names in batches, each committed by itself.
type seeder struct {
	table          *users.Table
	pending        []string
	added, present int
}

func (s *seeder) add(ctx context.Context, name string) error {
	s.pending = append(s.pending, name)
	if len(s.pending) < seedBatch {
		return nil
	}
	return s.flush(ctx)
}

func (s *seeder) flush(ctx context.Context) error {
	added, err := s.table.Insert(ctx, s.pending...)
	if err != nil {
		return err
	}
	s.added, s.present, s.pending = s.added+int(added), s.present+len(s.pending)-int(added), s.pending[:0]
	return nil
}

func (s *seeder) generate(ctx context.Context, n int) error {
	progress := newProgress()
	defer progress.close()
	for name := range users.Generate(n) {
		if err := s.add(ctx, name); err != nil {
			return err
		}
		if len(s.pending) == 0 {
			progress.count("adding users", s.added+s.present, n)
		}
	}
	return s.flush(ctx)
}
