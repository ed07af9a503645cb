package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"

	"github.com/vacancy/vacancy/pkg/config"
	"github.com/vacancy/vacancy/pkg/config/cli"
	"github.com/vacancy/vacancy/pkg/dev/servers"
	"github.com/vacancy/vacancy/pkg/postgres/users"
	"github.com/vacancy/vacancy/services/admin"
	"github.com/vacancy/vacancy/services/server"
)

type devCommand struct {
	DataDir       string `type:"path" default:".vacancy" help:"Where the private servers keep their data."`
	Users         int    `default:"100000" help:"How many users to put in an empty table."`
	PostgresBin   string `type:"existingdir" placeholder:"DIR" help:"The directory of initdb and postgres. Default: found."`
	Traffic       bool   `help:"Start with background checks and signups. The dashboard has a switch for them too."`
	config.Policy `group:"Policy"`
	config.Service
}

func (c *devCommand) Run(ctx context.Context, in *cli.Input, given config.Settings) error {
	if err := config.Between("users", c.Users, 0, 1_000_000_000); err != nil {
		return err
	}
	given.ID = "dev"
	if !in.Given("remember-taken") && given.Checker == config.Memory {
		given.RememberTaken = 100_000
	}
	if !in.Given("lookalikes") {
		given.Namespaces[0].Lookalikes = []string{"letters", "separators"}
		given.Namespaces[0].Tables[0].Protect = "id <= 100"
	}
	if given.APITokenFile != "" && given.APIToken == "" {
		given.APIToken = config.Token(rand.Text()) // for the traffic, whatever becomes of the file
	}
	privateRedis := given.NeedsRedis() && given.RedisURL == ""
	if privateRedis {
		given.RedisURL = "redis://" // until it has started, and has a port
	}
	s, err := listen(ctx, given)
	if err != nil {
		return err
	}
	defer s.Close()
	postgres := &servers.Postgres{
		Bin: c.PostgresBin, Dir: filepath.Join(c.DataDir, "postgres"), Settings: []string{"max_slot_wal_keep_size=1GB"},
	}
	if err := postgres.Start(ctx); err != nil {
		return err
	}
	stopOnClose(s, postgres)
	s.DatabaseURL = config.Line(postgres.URL())
	if privateRedis {
		redis, err := servers.StartRedis(ctx, filepath.Join(c.DataDir, "redis"))
		if err != nil {
			return err
		}
		stopOnClose(s, redis)
		s.RedisURL = config.Line(redis.URL)
	}
	taken, err := c.seedIfEmpty(ctx, s.Database)
	if err != nil {
		return err
	}
	s.Dev = &admin.Dev{}
	s.Dev.Traffic.Store(c.Traffic)
	s.Paused = s.Dev.Paused.Load
	if err := s.Open(ctx); err != nil {
		return err
	}
	fmt.Printf(`Vacancy is running. Ctrl-C stops it, and the data stays in %s.

  Live check %s
  Dashboard  %s
  Postgres   %s

  curl '%[2]s/v1/check?name=a.free.name'
`, printable(c.DataDir), urlOf(s.Public), urlOf(s.Admin), postgres.URL())
	if taken != "" {
		fmt.Printf("  curl '%s/v1/check?name=%s'\n", urlOf(s.Public), url.QueryEscape(taken))
	}
	if taken != "" && given.Namespaces[0].Tables[0].Protect != "" {
		fmt.Printf("  curl '%s/v1/check?name=real%s'   # the first 100 names are protected\n", urlOf(s.Public), url.QueryEscape(taken))
	}
	fmt.Println()
	return s.Run(ctx, func(ctx context.Context) error {
		return makeTraffic(ctx, &s.Dev.Traffic, apiFlags{URL: urlOf(s.Public), APIToken: s.APIToken}, c.Users)
	})
}

func stopOnClose(s *server.Server, private io.Closer) {
	s.OnClose(func() {
		if err := private.Close(); err != nil {
			s.Log.Warn("a private server did not stop cleanly", "error", err)
		}
	})
}

// seedIfEmpty migrates, seeds an empty table, and returns a name that is taken.
func (c *devCommand) seedIfEmpty(ctx context.Context, database config.Database) (string, error) {
	db, err := openDatabase(ctx, database)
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
