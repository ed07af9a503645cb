package process

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/vacancy/vacancy/internal/answer/namespace"
	"github.com/vacancy/vacancy/internal/settings/setting"
	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/bus"
	"github.com/vacancy/vacancy/pkg/hint"
	"github.com/vacancy/vacancy/pkg/redisfilter"
	"github.com/vacancy/vacancy/pkg/source"
	"github.com/vacancy/vacancy/pkg/wire"
)

// Role is a job that a process does.
type Role string

// The roles.
const (
	Worker Role = "worker" // is a candidate for the slot
	Node   Role = "node"   // keeps a filter, which in Redis means writing it
	API    Role = "api"    // answers checks
)

// Checker says where the filter lives.
type Checker string

// The checkers.
const (
	Postgres   Checker = wire.PostgresChecker
	Memory     Checker = wire.MemoryChecker
	Redis      Checker = wire.RedisChecker
	RedisBloom Checker = wire.RedisBloomChecker
)

// The defaults that the binary and the library share.
const (
	DefaultName              = "vacancy"
	DefaultBound             = time.Second
	DefaultRate              = 0.001
	DefaultAuditRate         = 0.0002
	DefaultLookupConnections = 4
)

const (
	maxIDBytes    = 128
	maxRemembered = 10_000_000
)

// Config is all of a process's settings. Errors name each by its flag.
type Config struct {
	DatabaseURL, Name, ID string
	LookupURL             string
	Roles                 []Role
	Namespaces            *namespace.Set

	Checker           Checker
	Bound             time.Duration
	Rate, AuditRate   float64
	LookupConnections int32
	RememberTaken     int

	NATS                bus.Config // with no URL, an embedded server
	NATSListen, DataDir string
	Redis               redisfilter.Config
	RedisTimeout        time.Duration

	Paused func() bool // as in worker.Config
	Guest  bool        // as in node.Config
	Log    *slog.Logger
}

// Has reports whether the process has a role.
func (c *Config) Has(r Role) bool { return slices.Contains(c.Roles, r) }

// streams reports whether this process is a candidate for the slot.
func (c *Config) streams() bool { return c.Has(Worker) && c.Checker != Postgres }

// NeedsRedis reports whether this process reads or writes a shared filter.
func (c *Config) NeedsRedis() bool {
	return (c.Checker == Redis || c.Checker == RedisBloom) && (c.Has(Node) || c.Has(API))
}

// Specs describes the tables to package source.
func Specs(namespaces *namespace.Set, remember bool) []source.Spec {
	specs := namespaces.Specs()
	for i := range specs {
		specs[i].Remember = remember
	}
	return specs
}

var deploymentName = regexp.MustCompile(`^[a-z][a-z0-9_]{0,39}$`)

// CheckName refuses a deployment's name that Postgres or NATS would.
func CheckName(name string) error {
	if !deploymentName.MatchString(name) {
		return setting.Blame("name", hint.With(fmt.Errorf("--name %q cannot name a replication slot", name), "use up to 40 of a-z, 0-9 and _, starting with a letter"))
	}
	return nil
}

// Validate finds all that is wrong with c, short of asking a server.
func (c *Config) Validate() error {
	switch {
	case len(c.Roles) == 0:
		return setting.Blame("roles", hint.With(errors.New("--roles is empty"), "name any of worker, node and api"))
	case c.Checker == Postgres && !c.Has(API):
		return setting.Blame("checker", hint.With(errors.New("--checker postgres has no use for a worker or a node"), "add api to --roles, or choose another checker"))
	case c.Checker != Postgres && !c.Has(Worker) && c.NATS.URL == "" && c.NATSListen == "":
		return setting.Blame("roles", hint.With(errors.New("no worker could reach this process's embedded NATS server"), "give the fleet's --nats-url, or add worker to --roles"))
	case c.NATS.URL != "" && c.NATSListen != "":
		return setting.Blame("nats-listen", hint.With(errors.New("--nats-listen is for the embedded server, which --nats-url turns off"), "give only one of them"))
	case c.NATS.Replicas < 1 || c.NATS.Replicas > 5:
		return setting.Blame("nats-replicas", fmt.Errorf("--nats-replicas %d is not between 1 and 5", c.NATS.Replicas))
	case c.NATS.Replicas > 1 && c.NATS.URL == "":
		return setting.Blame("nats-replicas", hint.With(errors.New("the embedded NATS server cannot keep replicas"), "give a cluster's --nats-url"))
	case len(c.ID) > maxIDBytes || !utf8.ValidString(c.ID) || strings.ContainsFunc(c.ID, func(r rune) bool { return !strconv.IsGraphic(r) }):
		return setting.Blame("id", fmt.Errorf("--id must be printable text of at most %d bytes", maxIDBytes))
	case c.Bound < 50*time.Millisecond || c.Bound > time.Hour:
		return setting.Blame("max-staleness", hint.With(fmt.Errorf("--max-staleness %s is not between 50ms and 1h", c.Bound), "to ask Postgres every time, use --checker postgres"))
	case !(c.AuditRate >= 0 && c.AuditRate <= 1):
		return setting.Blame("audit-rate", fmt.Errorf("--audit-rate %g is not between 0 and 1", c.AuditRate))
	case c.NeedsRedis() && (c.RedisTimeout < time.Millisecond || c.RedisTimeout > 3*time.Second):
		return setting.Blame("redis-timeout", fmt.Errorf("--redis-timeout %s is not between 1ms and 3s", c.RedisTimeout))
	case c.RememberTaken < 0 || c.RememberTaken > maxRemembered:
		return setting.Blame("remember-taken", fmt.Errorf("--remember-taken %d is not between 0 and 10,000,000", c.RememberTaken))
	case c.RememberTaken > 0 && c.Checker != Memory:
		return setting.Blame("remember-taken", hint.With(errors.New("--remember-taken needs --checker memory"), "leave one of them out"))
	case c.LookupConnections < 1 || c.LookupConnections > 64:
		return setting.Blame("lookup-connections", fmt.Errorf("--lookup-connections %d is not between 1 and 64", c.LookupConnections))
	}
	return cmp.Or(setting.Blame("false-positive-rate", bloom.CheckRate(c.Rate)), CheckName(c.Name))
}
