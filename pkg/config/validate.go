package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/cure"
)

const (
	maxIDBytes   = 128
	maxRateLimit = 1e9
)

// Validate finds the first thing wrong with s, short of reading a file or asking a server.
// It is not a method, because kong would call that before the namespaces are known.
func Validate(s *Settings) error {
	return cmp.Or(s.checkNamespaces(), checkTags(Namespace{}.Key, s), s.checkLimits(), s.checkProcess(), s.checkHTTP(), s.CheckName(),
		Blame("false-positive-rate", bloom.CheckRate(s.FalsePositiveRate)))
}

// checkTags holds each setting in group to its enum tag. path says where a key is in the file.
func checkTags(path func(key string) string, group any) error {
	for _, f := range Fields(group) {
		if err := f.check(); err != nil {
			return Blame(path(f.Key), err)
		}
	}
	return nil
}

// Between refuses a setting that is outside its limits.
func Between[N int | float64 | time.Duration](key string, value, least, most N) error {
	if value >= least && value <= most {
		return nil
	}
	spell := func(n N) string {
		if d, ok := any(n).(time.Duration); ok {
			return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
		}
		return humanize.Commaf(float64(n))
	}
	return refuse(key, "", "--%s %v is not between %s and %s", key, value, spell(least), spell(most))
}

func (s *Settings) checkLimits() error {
	if err := Between("max-staleness", s.MaxStaleness, 50*time.Millisecond, time.Hour); err != nil {
		return cure.With(err, "to ask Postgres every time, use --checker postgres")
	}
	return cmp.Or(
		Between("drain", s.Drain, 0, 10*time.Minute),
		Between("audit-rate", s.AuditRate, 0, 1),
		Between("lookup-connections", s.LookupConnections, 1, 64),
		Between("remember-taken", s.RememberTaken, 0, 10_000_000),
		Between("rest-below", s.RestBelow, 0, 1_000_000),
		Between("nats-replicas", s.NATSReplicas, 1, 5),
	)
}

var deploymentName = regexp.MustCompile(`^[a-z][a-z0-9_]{0,39}$`)

// CheckName refuses a deployment's name that Postgres or NATS would.
func (d Database) CheckName() error {
	if deploymentName.MatchString(d.Name) {
		return nil
	}
	return refuse("name", "use up to 40 of a-z, 0-9 and _, starting with a letter", "--name %q cannot name a replication slot", d.Name)
}

func (s *Settings) checkProcess() error {
	unprintable := func(r rune) bool { return !strconv.IsGraphic(r) }
	switch {
	case len(s.Roles) == 0:
		return refuse("roles", "name any of worker, node and api", "--roles is empty")
	case s.Checker == Postgres && !s.Has(API):
		return refuse("checker", "add api to --roles, or choose another checker", "--checker postgres has no use for a worker or a node")
	case s.Checker != Postgres && !s.Has(Worker) && s.NATSURL == "" && s.NATSListen == "":
		return refuse("roles", "give the fleet's --nats-url, or add worker to --roles",
			"no worker could reach this process's embedded NATS server")
	case s.NATSURL != "" && s.NATSListen != "":
		return refuse("nats-listen", "give only one of them", "--nats-listen is for the embedded server, which --nats-url turns off")
	case s.NATSReplicas > 1 && s.NATSURL == "":
		return refuse("nats-replicas", "give a cluster's --nats-url", "the embedded NATS server cannot keep replicas")
	case (s.NATSCert == "") != (s.NATSKey == ""):
		return refuse("nats-cert", "", "--nats-cert and --nats-key must be used together")
	case len(s.ID) > maxIDBytes || !utf8.ValidString(s.ID) || strings.ContainsFunc(s.ID, unprintable):
		return refuse("id", "", "--id must be printable text of at most %d bytes", maxIDBytes)
	case s.NeedsRedis() && (s.RedisTimeout < time.Millisecond || s.RedisTimeout > 3*time.Second):
		return refuse("redis-timeout", "", "--redis-timeout %s is not between 1ms and 3s", s.RedisTimeout)
	case s.RememberTaken > 0 && s.Checker != Memory:
		return refuse("remember-taken", "leave one of them out", "--remember-taken needs --checker memory")
	case s.NeedsRedis() && s.RedisURL == "":
		return refuse("checker", "give --redis-url", "--checker %s needs Redis", s.Checker)
	}
	return nil
}

func (s *Settings) checkHTTP() error {
	if limit := *cmp.Or(s.RateLimit, new(0.0)); limit != 0 && !(limit >= 0.01 && limit <= maxRateLimit) {
		return refuse("rate-limit", "", "--rate-limit %g is neither 0 nor between 0.01 and %g", limit, maxRateLimit)
	}
	if s.MaxConnections < 0 {
		return refuse("max-connections", "", "--max-connections %d is negative", s.MaxConnections)
	}
	for _, origin := range s.CORSOrigin {
		u, err := url.Parse(origin)
		if origin != "*" && (err != nil || origin != strings.ToLower(u.Scheme+"://"+u.Host) || strings.Contains(origin, "*")) {
			return refuse("cors-origin", "write it as browsers do, such as https://example.com: lower case, with no path or wildcard",
				"--cors-origin %q is not an origin", origin)
		}
	}
	return nil
}

// refuse returns an error that is blamed on key. Its cure may be "".
func refuse(key, remedy, format string, args ...any) error {
	return Blame(key, cure.With(fmt.Errorf(format, args...), "%s", remedy))
}

type fault struct {
	error
	key string
}

func (f fault) Unwrap() error { return f.error }

// Blame marks err, if it is not nil, as the fault of a key such as max-staleness or
// namespaces.handles.tables[0].column, so that File.Locate can give its line.
func Blame(key string, err error) error {
	if err == nil {
		return nil
	}
	return fault{err, key}
}

// Blamed returns the key that err is blamed on, or "".
func Blamed(err error) string {
	f, _ := errors.AsType[fault](err)
	return f.key
}
