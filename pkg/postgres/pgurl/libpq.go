package pgurl

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/vacancy/vacancy/pkg/cure"
)

// This file has the parameters that libpq handles itself and pgx does not know.
// pgx would send them to the server as settings, which it refuses.

// withoutEffect cannot change which server is reached, or how safely. Those that
// choose a way to log in leave the server to ask for another.
var withoutEffect = []string{
	"fallback_application_name", "gssdelegation", "gsslib", "load_balance_hosts", "replication", "sslcompression", "sslkeylogfile",
	"oauth_client_id", "oauth_client_secret", "oauth_issuer", "oauth_scope", "scram_client_key", "scram_server_key", "requiressl",
}

// variables stand in for parameters that neither the string nor its service has.
// These are the ones that pgx does not read, and that bear on where or how safely we connect.
var variables = map[string]string{
	"gssencmode": "PGGSSENCMODE", "hostaddr": "PGHOSTADDR", "requirepeer": "PGREQUIREPEER", "requiressl": "PGREQUIRESSL",
	"sslcrl": "PGSSLCRL", "sslcrldir": "PGSSLCRLDIR",
	"ssl_min_protocol_version": "PGSSLMINPROTOCOLVERSION", "ssl_max_protocol_version": "PGSSLMAXPROTOCOLVERSION",
}

// implications each return parameters that pgx knows and that others stand for, or
// nil. Each must see the effect of those before it.
var implications = []func(*pgconn.Config) map[string]string{impliedHost, impliedMode, impliedRoots}

func impliedHost(conn *pgconn.Config) map[string]string {
	if addresses := parameters(conn.RuntimeParams).get("hostaddr"); addresses != "" && filepath.IsAbs(conn.Host) {
		return map[string]string{"host": addresses}
	}
	return nil
}

func impliedMode(conn *pgconn.Config) map[string]string {
	plain := slices.ContainsFunc(attempts(conn), func(a *pgconn.FallbackConfig) bool { return a.TLSConfig == nil && !onSocket(a) })
	if strings.HasPrefix(parameters(conn.RuntimeParams).get("requiressl"), "1") && plain {
		return map[string]string{"sslmode": "require"}
	}
	return nil
}

// impliedRoots finds the default root certificate where pgx does not: when $HOME is
// not set, or sslrootcert is empty.
func impliedRoots(conn *pgconn.Config) map[string]string {
	rootless := slices.ContainsFunc(tlsConfigs(conn), func(c *tls.Config) bool { return c.RootCAs == nil })
	if path := defaultFile("root.crt"); path != "" && rootless {
		return map[string]string{"sslrootcert": path}
	}
	return nil
}

// defaultFile returns the path of a file in ~/.postgresql, or "" if there is none.
func defaultFile(name string) string {
	home := os.Getenv("HOME")
	if home == "" {
		account, err := user.Current()
		if err != nil {
			return ""
		}
		home = account.HomeDir
	}
	path := filepath.Join(home, ".postgresql", name)
	if _, err := os.Stat(path); err != nil {
		return ""
	}
	return path
}

func onSocket(attempt *pgconn.FallbackConfig) bool { return filepath.IsAbs(attempt.Host) }

func tlsConfigs(conn *pgconn.Config) (configs []*tls.Config) {
	for _, attempt := range attempts(conn) {
		if attempt.TLSConfig != nil {
			configs = append(configs, attempt.TLSConfig)
		}
	}
	return configs
}

// attempts lists each host, once for each of its ways to connect.
func attempts(conn *pgconn.Config) []*pgconn.FallbackConfig {
	return append([]*pgconn.FallbackConfig{{Host: conn.Host, Port: conn.Port, TLSConfig: conn.TLSConfig}}, conn.Fallbacks...)
}

// parameters are those that pgx left over. Taking one keeps it from the server.
type parameters map[string]string

func (p parameters) get(name string) string {
	if value, given := p[name]; given {
		return value
	}
	return os.Getenv(variables[name])
}

func (p parameters) take(name string) string {
	defer delete(p, name)
	return p.get(name)
}

func applyClientParameters(conn *pgconn.Config) error {
	p := parameters(conn.RuntimeParams)
	for _, name := range withoutEffect {
		p.take(name)
	}
	return cmp.Or(refuseUnsupported(conn, p), applyKeepalives(conn, p), applyTLS(conn, p))
}

func badValue(name, wanted string) error {
	return cure.With(fmt.Errorf("%s has a bad value for %s", origin(name), name), "give %s", wanted)
}

// origin says where a parameter may have come from.
func origin(name string) string {
	if variable := variables[name]; os.Getenv(variable) != "" {
		return "the database URL or " + variable
	}
	return "the database URL"
}

// refuseUnsupported refuses a demand for protection that cannot be met.
func refuseUnsupported(conn *pgconn.Config, p parameters) error {
	switch p.take("gssencmode") {
	case "", "disable", "prefer":
	case "require":
		return cure.With(fmt.Errorf("%s has gssencmode=require, and Vacancy has no GSSAPI encryption", origin("gssencmode")),
			"use sslmode=verify-full in its place")
	default:
		return badValue("gssencmode", "disable or prefer")
	}
	// libpq too ignores it over TCP.
	if peer := p.take("requirepeer"); peer != "" && slices.ContainsFunc(attempts(conn), onSocket) {
		return cure.With(fmt.Errorf("%s has requirepeer, and Vacancy cannot see who owns a socket", origin("requirepeer")),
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

func applyTLS(conn *pgconn.Config, p parameters) error {
	versions := map[string]uint16{"": 0, "tlsv1": tls.VersionTLS10, "tlsv1.1": tls.VersionTLS11, "tlsv1.2": tls.VersionTLS12, "tlsv1.3": tls.VersionTLS13}
	var limits [2]uint16
	for i, name := range []string{"ssl_min_protocol_version", "ssl_max_protocol_version"} {
		var known bool
		limits[i], known = versions[strings.ToLower(p.take(name))]
		if !known {
			return badValue(name, "TLSv1.2 or TLSv1.3")
		}
	}
	file, dir := p.take("sslcrl"), p.take("sslcrldir")
	configs := tlsConfigs(conn)
	if len(configs) == 0 {
		return nil
	}
	revoked, err := readRevocations(file, dir)
	if err != nil {
		return err
	}
	for _, config := range configs {
		// pgx would accept a certificate for any name from any public authority.
		if verifyCA := config.VerifyPeerCertificate != nil; verifyCA && config.RootCAs == nil {
			return cure.With(errors.New("the database URL has sslmode=verify-ca, and no root certificate"),
				"name one with sslrootcert, or use sslmode=verify-full to trust the system's")
		}
		config.MinVersion, config.MaxVersion, config.VerifyConnection = limits[0], limits[1], verifier(config.RootCAs, revoked)
	}
	return nil
}
