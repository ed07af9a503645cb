package rig

import (
	"context"
	"log/slog"
	"testing"

	"github.com/vacancy/vacancy/pkg/config"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/users"
	"github.com/vacancy/vacancy/services/process"
	"github.com/vacancy/vacancy/services/server"
)

// ServeInProcess is Serve with no binary to build or start, for a package's own
// tests. Its process cannot be signalled. change may be nil.
func (db *Database) ServeInProcess(change func(*server.Config)) *Vacancy {
	db.t.Helper()
	given := config.Default[config.Settings]()
	given.DatabaseURL, given.Name, given.AuditRate = config.Line(db.URL), db.Name, 0
	given.Listen, given.AdminListen = Address(Port(db.t)), Address(Port(db.t))
	given.Namespaces = []config.Namespace{config.OneTable()}
	valid, err := process.NewConfig(given, slog.New(slog.DiscardHandler))
	Must(db.t, err)
	valid.InProgram = true
	config := server.Config{Config: valid}
	if change != nil {
		change(&config)
	}
	s, err := server.Listen(db.t.Context(), config)
	Must(db.t, err)
	db.t.Cleanup(s.Close)
	Must(db.t, s.Open(db.t.Context()))
	Background(db.t, func(ctx context.Context) error { return s.Run(ctx) })
	return &Vacancy{Process: &Process{t: db.t}, API: "http://" + config.Listen, Admin: "http://" + config.AdminListen}
}

// Background runs run until the test ends, and waits for it.
func Background(t testing.TB, run func(context.Context) error) {
	ended := make(chan error)
	go func() { ended <- run(t.Context()) }()
	t.Cleanup(func() { Must(t, <-ended) })
}

// Migrated creates Vacancy's own table, with no binary.
func (db *Database) Migrated() *Database {
	db.t.Helper()
	conn, err := primary.Open(db.t.Context(), db.URL, db.Name)
	Must(db.t, err)
	defer conn.Close()
	_, err = users.Migrate(db.t.Context(), conn)
	Must(db.t, err)
	return db
}
