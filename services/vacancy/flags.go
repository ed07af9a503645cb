package main

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math"
	"os"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/vacancy/vacancy/internal/run/process"
	"github.com/vacancy/vacancy/pkg/bus"
	"github.com/vacancy/vacancy/pkg/redisfilter"
	"github.com/vacancy/vacancy/pkg/source"
)

// The groups of flags that commands share.

type databaseFlags struct {
	Config      string `placeholder:"FILE" help:"A TOML file of settings and namespaces. A flag beats a variable, and a variable beats the file."`
	DatabaseURL string `required:"" secret:"" placeholder:"URL" help:"The writable primary, as postgres://user:password@host:5432/database."`
	Name        string `default:"${name}" help:"Names the slot, publication, stream and keys, so that deployments can share servers."`
}

func (f databaseFlags) open(ctx context.Context) (*source.DB, error) {
	if err := process.CheckName(f.Name); err != nil {
		return nil, err
	}
	return source.Open(ctx, f.DatabaseURL, f.Name)
}

type natsFlags struct {
	NATSURL      line   `secret:"" name:"nats-url" placeholder:"URL" help:"NATS servers with JetStream, separated by commas. Default: an embedded one."`
	NATSCreds    string `name:"nats-creds" type:"existingfile" placeholder:"FILE" help:"A NATS credentials file."`
	NATSToken    token  `secret:"" name:"nats-token" placeholder:"TOKEN" help:"A NATS token."`
	NATSUser     string `name:"nats-user" placeholder:"USER" help:"A NATS user."`
	NATSPassword line   `secret:"" name:"nats-password" placeholder:"PASSWORD" help:"That user's password."`
	NATSCA       string `name:"nats-ca" type:"existingfile" placeholder:"FILE" help:"Use TLS, and trust this certificate authority."`
	NATSCert     string `name:"nats-cert" type:"existingfile" placeholder:"FILE" and:"nats-tls" help:"A client certificate for TLS."`
	NATSKey      string `name:"nats-key" type:"existingfile" placeholder:"FILE" and:"nats-tls" help:"Its private key."`

	NATSDomain   string   `name:"nats-domain" placeholder:"DOMAIN" help:"The JetStream domain, if --nats-url leads to a leaf node outside it."`
	NATSMaxBytes byteSize `name:"nats-max-bytes" placeholder:"SIZE" help:"The storage to reserve in NATS for each replica, such as 500MB. Default: none, unless the account demands it."`
}

// byteSize is a number of bytes, written with or without a unit.
type byteSize int64

func (s *byteSize) UnmarshalText(text []byte) error {
	n, err := humanize.ParseBytes(string(text))
	if err != nil || n > math.MaxInt64 {
		return fmt.Errorf("%q is not a size such as 500MB or 2GiB", text)
	}
	*s = byteSize(n)
	return nil
}

func (f natsFlags) busConfig() bus.Config {
	return bus.Config{
		URL: string(f.NATSURL), CredentialsFile: f.NATSCreds, Token: string(f.NATSToken), User: f.NATSUser, Password: string(f.NATSPassword),
		CAFile: f.NATSCA, CertFile: f.NATSCert, KeyFile: f.NATSKey, Domain: f.NATSDomain, MaxBytes: int64(f.NATSMaxBytes),
	}
}

type redisFlags struct {
	RedisURL  line             `secret:"" placeholder:"URL" help:"Redis or Valkey, as redis://user:password@host:6379, or rediss:// for TLS."`
	RedisMode redisfilter.Mode `enum:"single,sentinel,cluster" default:"single" help:"What the URL leads to: ${enum}."`
	RedisCA   string           `name:"redis-ca" type:"existingfile" placeholder:"FILE" help:"Trust this certificate authority."`
}

func (f redisFlags) redisConfig() redisfilter.Config {
	return redisfilter.Config{URL: string(f.RedisURL), Mode: f.RedisMode, CAFile: f.RedisCA}
}

type checkerFlag struct {
	Checker process.Checker `enum:"postgres,memory,redis,redisbloom" default:"memory" help:"Where the filter lives: ${enum}."`
}

// serviceFlags are those of both serve and dev.
type serviceFlags struct {
	checkerFlag
	MaxStaleness      time.Duration `default:"${bound}" help:"The bound: a name committed longer ago than this is never reported available. 50ms to 1h."`
	FalsePositiveRate float64       `default:"${rate}" help:"The share of free names that may cost a query. 0.000001 to 0.1."`
	AuditRate         float64       `default:"${audit_rate}" help:"The share of the filter's answers to check again in Postgres, at most 100 a second."`
	LookupConnections int32         `default:"${lookup_connections}" help:"Connections for asking Postgres about names. 1 to 64."`
	RememberTaken     *int          `placeholder:"N" help:"How many taken names a node may remember, up to 10,000,000. The worker needs it too. Default: 0, or 100,000 under dev."`

	redisFlags
	RedisTimeout   time.Duration `default:"100ms" help:"How long a check waits for Redis before all go to Postgres. 1ms to 3s."`
	SignupFailOpen bool          `help:"Accept signups that the shared filter cannot be told of. The stream brings them within the bound."`

	Listen         string `default:"127.0.0.1:8080" help:"The public API's address."`
	AdminListen    string `default:"127.0.0.1:8081" help:"The admin address. Off loopback it needs a token."`
	AdminToken     token  `secret:"" placeholder:"TOKEN" help:"Demand this token on the admin address."`
	AdminTokenFile string `placeholder:"FILE" help:"Demand one of the tokens in this file there."`

	accessFlags
	policyFlags
	LogLevel  slog.Level `default:"info" help:"debug, info, warn or error."`
	LogFormat string     `enum:"text,json" default:"text" help:"One of ${enum}."`
}

func (f serviceFlags) rememberTaken() int { return *cmp.Or(f.RememberTaken, new(0)) }

func (f serviceFlags) logger() *slog.Logger {
	options := &slog.HandlerOptions{Level: f.LogLevel}
	if f.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options))
}
