package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"

	"github.com/vacancy/vacancy/pkg/devserver"
	"github.com/vacancy/vacancy/pkg/users"
	"github.com/vacancy/vacancy/services/admin"
)

type devCommand struct {
	DataDir     string `type:"path" default:".vacancy" help:"Where the private servers keep their data."`
	Users       int    `default:"100000" help:"How many users to put in an empty table."`
	PostgresBin string `type:"existingdir" placeholder:"DIR" help:"The directory of initdb and postgres. Default: found."`
	Traffic     bool   `help:"Start with background checks and signups. The dashboard has a switch for them too."`
	serviceFlags
}

func (c *devCommand) Run(ctx context.Context) error {
	if err := checkUsers(c.Users); err != nil {
		return err
	}
	p := &process{log: c.logger(), serveCommand: &serveCommand{
		databaseFlags: databaseFlags{Name: "vacancy"}, serviceFlags: c.serviceFlags,
		Roles: []role{workerRole, nodeRole, apiRole}, ID: "dev", NATSReplicas: 1, DataDir: c.DataDir,
	}}
	defer p.close()
	if err := p.prepare(ctx); err != nil {
		return err
	}
	postgres := &devserver.Postgres{
		Bin: c.PostgresBin, Dir: filepath.Join(c.DataDir, "postgres"), Settings: []string{"max_slot_wal_keep_size=1GB"},
	}
	if err := postgres.Start(ctx); err != nil {
		return err
	}
	p.adopt(postgres)
	p.DatabaseURL = postgres.URL()
	if p.needsRedis() && p.RedisURL == "" {
		redis, err := devserver.StartRedis(ctx, filepath.Join(c.DataDir, "redis"))
		if err != nil {
			return err
		}
		p.adopt(redis)
		p.RedisURL = line(redis.URL)
	}
	taken, err := c.furnish(ctx, p.databaseFlags)
	if err != nil {
		return err
	}
	switches := &admin.Dev{}
	switches.Traffic.Store(c.Traffic)
	p.oversight.Dev = switches
	p.parts = append(p.parts, func(ctx context.Context) error {
		return makeTraffic(ctx, &switches.Traffic, apiFlags{URL: urlOf(p.public), APIToken: c.APIToken}, c.Users)
	})
	if err := p.build(ctx); err != nil {
		return err
	}
	fmt.Printf(`Vacancy is running. Ctrl-C stops it, and the data stays in %s.

  Live check %s
  Dashboard  %s
  Postgres   %s

  curl '%[2]s/v1/check?name=a.free.name'
`, printable(c.DataDir), urlOf(p.public), urlOf(p.admin), postgres.URL())
	if taken != "" {
		fmt.Printf("  curl '%s/v1/check?name=%s'\n", urlOf(p.public), url.QueryEscape(taken))
	}
	fmt.Println()
	return p.run(ctx)
}

// adopt stops a private server when the process closes.
func (p *process) adopt(server io.Closer) {
	p.onClose(func() {
		if err := server.Close(); err != nil {
			p.log.Warn("a private server did not stop cleanly", "error", err)
		}
	})
}

// furnish migrates, seeds an empty table, and returns a name that is taken.
func (c *devCommand) furnish(ctx context.Context, flags databaseFlags) (string, error) {
	db, err := flags.open(ctx)
	if err != nil {
		return "", err
	}
	defer db.Close()
	if _, err := users.Migrate(ctx, db); err != nil {
		return "", err
	}
	table, err := users.Open(ctx, db)
	if err != nil {
		return "", err
	}
	defer table.Close()
	if name, err := table.Any(ctx); name != "" || err != nil {
		return name, err
	}
	fmt.Fprintf(os.Stderr, "Adding %d users.\n", c.Users)
	if err := (&seeder{table: table}).generate(ctx, c.Users); err != nil {
		return "", err
	}
	return table.Any(ctx)
}

func urlOf(listener net.Listener) string { return "http://" + listener.Addr().String() }
