package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/vacancy/vacancy/pkg/bus"
	"github.com/vacancy/vacancy/pkg/config"
	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/host/files"
	"github.com/vacancy/vacancy/pkg/postgres/doctor"
	"github.com/vacancy/vacancy/pkg/postgres/leftslot"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/slot"
	"github.com/vacancy/vacancy/pkg/redisfilter"
	"github.com/vacancy/vacancy/services/process"
)

type detachCommand struct {
	databaseFlags
	config.NATSConnection
	config.RedisConnection
	DataDir string `type:"path" placeholder:"DIR" help:"The embedded NATS server's data, if serve was given any."`
	Force   bool   `help:"Drop the slot of this name though Vacancy cannot tell that it is its own."`
}

// Run removes all that it can, and reports every failure.
func (c *detachCommand) Run(ctx context.Context) error {
	db, err := openDatabase(ctx, c.Database)
	if err != nil {
		return err
	}
	defer db.Close()
	done, err := slot.Detach(ctx, db, c.Force)
	if errors.Is(err, slot.ErrInUse) {
		return err
	}
	streams, natsErr := c.removeStreams(ctx)
	for _, stream := range streams {
		done = append(done, "Removed NATS stream "+stream+".")
	}
	keys, redisErr := c.removeKeys(ctx)
	if keys > 0 {
		done = append(done, "Removed "+plural(int(keys), "Redis key")+".")
	}
	for _, line := range done {
		fmt.Println(line)
	}
	lookErr := warnOfLeftSlots(ctx, db)
	first := cmp.Or(err, natsErr, redisErr, lookErr)
	for _, other := range []error{natsErr, redisErr} {
		if other != nil && !errors.Is(first, other) {
			fmt.Fprintln(os.Stderr, "vacancy:", printable(cure.Line(other)))
		}
	}
	if first == nil && len(done) == 0 {
		fmt.Printf("There was nothing of %s to remove.\n", c.Name)
	}
	return first
}

// warnOfLeftSlots tells of the slot on the URL's other hosts, and of other deployments that have no worker. No status will do so from now on.
func warnOfLeftSlots(ctx context.Context, db *primary.DB) error {
	finder, err := leftslot.New(db, "")
	if err != nil {
		return err
	}
	for _, f := range finder.Diagnose(ctx) {
		if f.Level != doctor.OK {
			fmt.Fprintln(os.Stderr, "warning:", printable(f.Detail+": "+f.Cure))
		}
	}
	return nil
}

func (c *detachCommand) removeKeys(ctx context.Context) (int64, error) {
	if c.RedisURL == "" {
		return 0, nil
	}
	store, err := redisfilter.Open(c.Name, process.RedisConfig(c.RedisConnection))
	if err != nil {
		return 0, err
	}
	defer store.Close()
	return store.Remove(ctx)
}

func (c *detachCommand) removeStreams(ctx context.Context) ([]string, error) {
	config, log := process.BusConfig(c.NATSConnection), slog.New(slog.DiscardHandler)
	if config.URL == "" {
		if c.DataDir == "" {
			fmt.Fprintln(os.Stderr, "NATS was left alone, since neither --nats-url nor --data-dir was given.")
			return nil, nil
		}
		if _, err := os.Stat(files.NATSDir(c.DataDir)); err != nil {
			return nil, fmt.Errorf("find the embedded NATS server's data: %w", err)
		}
		lock, err := files.LockDataDir(c.DataDir)
		if err != nil {
			return nil, err
		}
		defer lock.Close()
		if config.Embedded, err = bus.Embed(files.NATSDir(c.DataDir), "", config, log); err != nil {
			return nil, err
		}
		defer config.Embedded.Close()
	}
	b, err := bus.Connect(c.Name, config, log)
	if err != nil {
		return nil, err
	}
	defer b.Close()
	return b.Remove(ctx)
}
