package rig

import (
	"fmt"
	"log/slog"
	"slices"
	"testing"

	"github.com/vacancy/vacancy/pkg/bus"
)

// Fleet is a deployment of separate processes.
type Fleet struct {
	DB             *Database
	NATSURL        string
	Workers, Nodes []*Vacancy
	flags          []string
}

// Fleet starts workers and API nodes on this database, and waits until the nodes
// are fresh. The first worker is the active one.
func (db *Database) Fleet(natsURL string, workers, nodes int, flags ...string) *Fleet {
	db.t.Helper()
	f := db.UnstartedFleet(natsURL, flags...)
	for range workers {
		f.AddWorker()
		db.Await("a worker to take the slot", "SELECT active FROM pg_replication_slots WHERE slot_name = $1", db.Name)
	}
	for range nodes {
		f.AddNode()
	}
	f.Settle()
	return f
}

// UnstartedFleet returns a fleet with no process yet.
func (db *Database) UnstartedFleet(natsURL string, flags ...string) *Fleet {
	return &Fleet{DB: db, NATSURL: natsURL, flags: append([]string{"--nats-url", natsURL}, flags...)}
}

// AddWorker starts a worker.
func (f *Fleet) AddWorker(flags ...string) *Vacancy {
	f.DB.t.Helper()
	v := f.DB.Serve(slices.Concat(f.flags, []string{"--roles", "worker", "--id", fmt.Sprint("worker-", len(f.Workers)+1)}, flags)...)
	f.Workers = append(f.Workers, v)
	return v
}

// AddNode starts an API node.
func (f *Fleet) AddNode(flags ...string) *Vacancy {
	f.DB.t.Helper()
	v := f.DB.Serve(slices.Concat(f.flags, []string{"--roles", "api", "--id", fmt.Sprint("api-", len(f.Nodes)+1)}, flags)...)
	f.Nodes = append(f.Nodes, v)
	return v
}

// Settle waits until every process's node is fresh on the latest generation.
func (f *Fleet) Settle() {
	f.DB.t.Helper()
	f.Nodes[0].AwaitFleet(len(f.Workers) + len(f.Nodes))
}

// Bus joins the fleet's NATS, to read or to tamper with what is stored there.
func (f *Fleet) Bus(t testing.TB) *bus.Bus {
	t.Helper()
	b, err := bus.Connect(f.DB.Name, bus.Config{URL: f.NATSURL}, slog.New(slog.DiscardHandler))
	Must(t, err)
	t.Cleanup(b.Close)
	return b
}
