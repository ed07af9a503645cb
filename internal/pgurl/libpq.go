package pgurl

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/vacancy/vacancy/pkg/hint"
)

// This file has the parameters that libpq handles itself and pgx does not know.
// pgx would send them to the server as settings, which it refuses.

// withoutEffect cannot change which server is reached, or how safely. Those that
// choose a way to log in leave the server to ask for another.
var withoutEffect = []string{
	"fallback_application_name", "gssdelegation", "gsslib", "load_balance_hosts", "replication", "sslcompression", "sslkeylogfile",
	"oauth_client_id", "oauth_client_secret", "oauth_issuer", "oauth_scope", "scram_client_key", "scram_server_key", "requiressl",
}

// impliedBy returns parameters that pgx knows, and that others stand for.
func impliedBy(conn *pgconn.Config) map[string]string {
	implied := map[string]string{}
	if addresses := conn.RuntimeParams["hostaddr"]; addresses != "" && filepath.IsAbs(conn.Host) {
		implied["host"] = addresses
	}
	plain := slices.ContainsFunc(attempts(conn), func(a *pgconn.FallbackConfig) bool { return a.TLSConfig == nil })
	if conn.RuntimeParams["requiressl"] == "1" && plain {
		implied["sslmode"] = "require"
	}
	return implied
}

// attempts lists each host, once for each of its ways to connect.
func attempts(conn *pgconn.Config) []*pgconn.FallbackConfig {
	return append([]*pgconn.FallbackConfig{{Host: conn.Host, Port: conn.Port, TLSConfig: conn.TLSConfig}}, conn.Fallbacks...)
}

// parameters are those that pgx left over. Taking one keeps it from the server.
type parameters map[string]string

func (p parameters) take(name string) string {
	defer delete(p, name)
	return p[name]
}

func applyClientParameters(conn *pgconn.Config) error {
	p := parameters(conn.RuntimeParams)
	for _, name := range withoutEffect {
		p.take(name)
	}
	for _, apply := range []func(*pgconn.Config, parameters) error{refuseUnsupported, applyKeepalives, applyHostAddresses, applyTLS} {
		if err := apply(conn, p); err != nil {
			return err
		}
	}
	return nil
}

func badValue(name, wanted string) error {
	return hint.With(fmt.Errorf("the database URL has a bad value for %s", name), "give %s", wanted)
}

// refuseUnsupported refuses a demand for protection that cannot be met.
func refuseUnsupported(conn *pgconn.Config, p parameters) error {
	switch p.take("gssencmode") {
	case "", "disable", "prefer":
	case "require":
		return hint.With(errors.New("the database URL has gssencmode=require, and Vacancy has no GSSAPI encryption"), "use sslmode=verify-full in its place")
	default:
		return badValue("gssencmode", "disable or prefer")
	}
	// libpq too ignores it over TCP.
	if p.take("requirepeer") != "" && filepath.IsAbs(conn.Host) {
		return hint.With(errors.New("the database URL has requirepeer, and Vacancy cannot see who owns a socket"),
			"remove it, and keep the socket in a directory that only Postgres may write to")
	}
	return nil
}

func applyKeepalives(conn *pgconn.Config, p parameters) error {
	numbers := map[string]int{"keepalives": 1}
	for _, name := range []string{"keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count"} {
		if text := p.take(name); text != "" {
			var err error
			if numbers[name], err = strconv.Atoi(text); err != nil {
				return badValue(name, "a whole number")
			}
		}
	}
	dialer := &net.Dialer{KeepAlive: -1, KeepAliveConfig: net.KeepAliveConfig{
		Enable: numbers["keepalives"] != 0, Count: numbers["keepalives_count"],
		Idle: time.Duration(numbers["keepalives_idle"]) * time.Second, Interval: time.Duration(numbers["keepalives_interval"]) * time.Second,
	}}
	conn.DialFunc = dialer.DialContext
	return nil
}

// applyHostAddresses dials the addresses given, and keeps the names for TLS.
func applyHostAddresses(conn *pgconn.Config, p parameters) error {
	list := p.take("hostaddr")
	if list == "" {
		return nil
	}
	hosts := slices.CompactFunc(attempts(conn), func(a, b *pgconn.FallbackConfig) bool { return a.Host == b.Host && a.Port == b.Port })
	addresses := strings.Split(list, ",")
	if len(addresses) != len(hosts) {
		return badValue("hostaddr", "one address for each host")
	}
	known := map[string][]string{}
	for i, address := range addresses {
		if address != "" && net.ParseIP(address) == nil {
			return badValue("hostaddr", "numeric addresses")
		}
		if address != "" {
			known[hosts[i].Host] = append(known[hosts[i].Host], net.JoinHostPort(address, strconv.Itoa(int(hosts[i].Port))))
		}
	}
	resolve := conn.LookupFunc
	conn.LookupFunc = func(ctx context.Context, host string) ([]string, error) {
		if addresses := known[host]; addresses != nil {
			return addresses, nil
		}
		return resolve(ctx, host)
	}
	return nil
}

func applyTLS(conn *pgconn.Config, p parameters) error {
	versions := map[string]uint16{"": 0, "tlsv1": tls.VersionTLS10, "tlsv1.1": tls.VersionTLS11, "tlsv1.2": tls.VersionTLS12, "tlsv1.3": tls.VersionTLS13}
	var limits [2]uint16
	for i, name := range []string{"ssl_min_protocol_version", "ssl_max_protocol_version"} {
		var known bool
		if limits[i], known = versions[strings.ToLower(p.take(name))]; !known {
			return badValue(name, "TLSv1.2 or TLSv1.3")
		}
	}
	revoked := revocations{file: p.take("sslcrl"), dir: p.take("sslcrldir")}
	for _, attempt := range attempts(conn) {
		if config := attempt.TLSConfig; config != nil {
			config.MinVersion, config.MaxVersion, config.VerifyConnection = limits[0], limits[1], revoked.verify
		}
	}
	return nil
}
