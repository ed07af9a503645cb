package main

import (
	"context"
	"fmt"

	"github.com/vacancy/vacancy/pkg/users"
)

const (
	maxUsers  = 1_000_000_000
	seedBatch = 10_000
)

type seedCommand struct {
	databaseFlags
	Users int `required:"" placeholder:"N" help:"Add this many plausible users. They are always the same ones."`
}

func checkUsers(n int) error {
	if n < 0 || n > maxUsers {
		return fmt.Errorf("--users %d is not between 0 and %d", n, maxUsers)
	}
	return nil
}

func (c *seedCommand) Run(ctx context.Context) error {
	if err := checkUsers(c.Users); err != nil {
		return err
	}
	db, err := c.open(ctx)
	if err != nil {
		return err
	}
	defer db.Close()
	table, err := users.Open(ctx, db)
	if err != nil {
		return err
	}
	defer table.Close()
	s, err := seedGenerated(ctx, table, c.Users)
	fmt.Printf("Added %s; %d already there.\n", plural(s.added, "user"), s.present)
	return err
}

// seeder adds names in batches, each committed by itself.
type seeder struct {
	table          *users.Table
	pending        []string
	added, present int
}

func (s *seeder) add(ctx context.Context, name string) error {
	if s.pending = append(s.pending, name); len(s.pending) < seedBatch {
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

func seedGenerated(ctx context.Context, table *users.Table, n int) (*seeder, error) {
	s, progress := &seeder{table: table}, newProgress()
	defer progress.close()
	for name := range users.Generate(n) {
		if err := s.add(ctx, name); err != nil {
			return s, err
		}
		if len(s.pending) == 0 {
			progress.count("adding users", s.added+s.present, n)
		}
	}
	return s, s.flush(ctx)
}
