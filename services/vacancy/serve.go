package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/vacancy/vacancy/internal/run/process"
	"github.com/vacancy/vacancy/internal/run/server"
	"github.com/vacancy/vacancy/services/api"
)

type serveCommand struct{ serveSettings }

// serveSettings are all that a configuration file can set.
type serveSettings struct {
	databaseFlags
	tableFlags
	Roles           []process.Role `enum:"worker,node,api" default:"worker,node,api" help:"What this process does: any of ${enum}."`
	ID              string         `placeholder:"ID" help:"This process's name in the fleet. Default: its host and port."`
	LookupURL       line           `secret:"" placeholder:"URL" help:"A standby or pooler for the confirming queries. Default: --database-url."`
	WaitForPostgres bool           `help:"Start while Postgres is down, and be unready until it is up."`
	Drain           time.Duration  `default:"0s" help:"After SIGTERM, fail /readyz and go on serving for this long."`
	serviceFlags
	natsFlags
	NATSReplicas int    `name:"nats-replicas" default:"1" help:"Copies of the stream and snapshots in a NATS cluster. 1 to 5."`
	NATSListen   string `name:"nats-listen" placeholder:"HOST:PORT" help:"Let other processes reach the embedded NATS server here."`
	DataDir      string `type:"path" placeholder:"DIR" help:"Where the embedded NATS server keeps its data. Default: a temporary directory, so each start scans the table."`
}

func (c *serveCommand) Run(ctx context.Context, file *fileSettings) error {
	reload := make(chan os.Signal, 1)
	signal.Notify(reload, syscall.SIGHUP)
	s, err := c.listen(ctx, file)
	if err != nil {
		return err
	}
	defer s.Close()
	s.Reload = reload
	return s.Run(ctx)
}

// listen turns the flags into a server that has yet to connect.
func (c *serveSettings) listen(ctx context.Context, file *fileSettings) (*server.Server, error) {
	if err := c.validate(); err != nil {
		return nil, err
	}
	namespaces, err := file.namespaces(c.tableFlags, c.policyFlags)
	if err != nil {
		return nil, err
	}
	nats := c.busConfig()
	nats.Replicas = c.NATSReplicas
	return server.Listen(ctx, server.Config{
		Config: process.Config{
			DatabaseURL: c.DatabaseURL, Name: c.Name, ID: c.ID, Roles: c.Roles, Namespaces: namespaces,
			Checker: c.Checker, Bound: c.MaxStaleness, Rate: c.FalsePositiveRate, AuditRate: c.AuditRate, LookupConnections: c.LookupConnections,
			RememberTaken: c.rememberTaken(), LookupURL: string(c.LookupURL),
			NATS: nats, NATSListen: c.NATSListen, DataDir: c.DataDir, Redis: c.redisConfig(), RedisTimeout: c.RedisTimeout, Log: c.logger(),
		},
		Listen: c.Listen, AdminListen: c.AdminListen, AdminToken: string(c.AdminToken), RateLimit: c.rateLimit,
		APITokenFile: c.APITokenFile, AdminTokenFile: c.AdminTokenFile, TrustedTokenFile: c.TrustedTokenFile,
		MaxConnections: c.MaxConnections, WaitForPostgres: c.WaitForPostgres, Drain: c.Drain,
		API: api.Config{FailOpen: c.SignupFailOpen, Token: string(c.APIToken), Origins: c.CORSOrigin, Proxies: c.proxies(), NoPage: c.NoPage},
	})
}
