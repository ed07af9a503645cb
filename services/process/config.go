package process

import (
	"log/slog"

	"github.com/vacancy/vacancy/pkg/bus"
	"github.com/vacancy/vacancy/pkg/check/namespace"
	"github.com/vacancy/vacancy/pkg/config"
	"github.com/vacancy/vacancy/pkg/redisfilter"
)

// Config is a process's settings, and what its host lends it.
type Config struct {
	config.Settings
	// Namespaces are those of Settings, with their policies built.
	Namespaces *namespace.Set

	Paused    func() bool // as in worker.Config
	InProgram bool        // as in node.Config
	Log       *slog.Logger
}

// NewConfig validates s, and reads its reserved lists.
func NewConfig(s config.Settings, log *slog.Logger) (Config, error) {
	if err := config.Validate(&s); err != nil {
		return Config{}, err
	}
	namespaces, err := namespace.Load(s.Namespaces, s.DefaultNamespace)
	return Config{Settings: s, Namespaces: namespaces, Log: log}, err
}

// streams reports whether this process is a candidate for the slot.
func (c *Config) streams() bool { return c.Has(config.Worker) && c.Checker != config.Postgres }

// BusConfig describes a connection to package bus.
func BusConfig(n config.NATSConnection) bus.Config {
	return bus.Config{
		URL: string(n.NATSURL), CredentialsFile: n.NATSCreds, Token: string(n.NATSToken), User: n.NATSUser,
		Password: string(n.NATSPassword),
		CAFile:   n.NATSCA, CertFile: n.NATSCert, KeyFile: n.NATSKey, Domain: n.NATSDomain, MaxBytes: int64(n.NATSMaxBytes),
	}
}

// RedisConfig describes a connection to package redisfilter.
func RedisConfig(r config.RedisConnection) redisfilter.Config {
	return redisfilter.Config{URL: string(r.RedisURL), Mode: redisfilter.Mode(r.RedisMode), CAFile: r.RedisCA}
}
