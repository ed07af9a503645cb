package config

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// Role is a job that a process does.
type Role string

// The roles.
const (
	Worker Role = "worker" // is a candidate for the slot
	Node   Role = "node"   // keeps a filter, which in Redis means writing it
	API    Role = "api"    // answers checks
)

// Has reports whether the process has a role.
func (s *Settings) Has(r Role) bool { return slices.Contains(s.Roles, r) }

// Checker says where the filter lives.
type Checker string

// The checkers.
const (
	Postgres   Checker = wire.PostgresChecker
	Memory     Checker = wire.MemoryChecker
	Redis      Checker = wire.RedisChecker
	RedisBloom Checker = wire.RedisBloomChecker
)

// NeedsRedis reports whether this process reads or writes a shared filter.
func (s *Settings) NeedsRedis() bool {
	return (s.Checker == Redis || s.Checker == RedisBloom) && (s.Has(Node) || s.Has(API))
}

// Token is a secret that often comes from a file, with a newline that no HTTP header could carry.
type Token string

// UnmarshalText refuses a value that trimming would turn into "demand no token".
func (t *Token) UnmarshalText(text []byte) error {
	*t = Token(strings.TrimSpace(string(text)))
	if *t == "" && len(text) > 0 {
		return errors.New("the token is nothing but white space")
	}
	return nil
}

// Line is a password, or a URL that may hold one.
type Line string

// UnmarshalText drops the line ending of the file that the value came from.
func (l *Line) UnmarshalText(text []byte) error {
	*l = Line(strings.TrimRight(string(text), "\r\n"))
	return nil
}

// ByteSize is a number of bytes.
type ByteSize int64

// UnmarshalText reads a size with or without a unit.
func (s *ByteSize) UnmarshalText(text []byte) error {
	n, err := humanize.ParseBytes(string(text))
	if err != nil || n > math.MaxInt64 {
		return fmt.Errorf("%q is not a size such as 500MB or 2GiB", text)
	}
	*s = ByteSize(n)
	return nil
}

// Proxy is a range of addresses.
type Proxy struct{ netip.Prefix }

// UnmarshalText reads a range, or one address.
func (p *Proxy) UnmarshalText(text []byte) error {
	if address, err := netip.ParseAddr(string(text)); err == nil {
		p.Prefix = netip.PrefixFrom(address, address.BitLen())
		return nil
	}
	return p.Prefix.UnmarshalText(text)
}
