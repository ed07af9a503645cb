// Package pgurl reads a Postgres connection string in libpq's forms. A protection
// that it or the environment asks for is given or refused. No error that it returns
// holds a password, and no mistyped string reaches a server.
package pgurl

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/vacancy/vacancy/pkg/cure"
)

const form = "write it as postgres://user:password@host:5432/database, with special characters percent-encoded"

// Target is where a connection string leads.
type Target struct {
	// Config's BeforeConnect reads the password file and certificates afresh, and
	// puts the last good host first. Call it on a copy to connect without a pool.
	// Of what a caller sets in the pgconn.Config, it keeps RuntimeParams,
	// ConnectTimeout, ValidateConnect and AfterConnect.
	Config *pgxpool.Config
	Demand Demand
	// Writable is set by target_session_attrs=read-write: a primary that has been
	// made read-only will not do either.
	Writable bool
	// Extra names the parameters that libpq does not have. They go to the server
	// as settings.
	Extra []string

	text string
}

var (
	schemeForm  = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+.:_-]*)://`)
	settingName = regexp.MustCompile(`^[A-Za-z_][\w.$]*$`)
	// A password that a missing or foreign separator has left inside another value.
	strayPassword = regexp.MustCompile(`(?i)(password|pwd)\s*=`)
	// Any number of keywords with values, quoted or not, and then one with none.
	endsInEmptyValue = regexp.MustCompile(`(?s)^([^=]+=\s*('(\\.|[^'\\])*'|(\\.|[^'\\\s])(\\.|[^\\\s])*\s))*[^=]+=\s*$`)
)

// Parse reads a URL, or keywords and values, that must lead to a primary.
func Parse(text string) (Target, error) {
	target, err := ParseAny(text)
	// A standby would confirm names from the past, whatever the URL prefers.
	// read-write refuses one too, so it is the only choice that stands.
	if err == nil && !target.Writable {
		target.Config.ConnConfig.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsPrimary
	}
	return target, err
}

// ParseAny is like Parse, but keeps the string's own target_session_attrs. With
// none, any kind of server will do.
func ParseAny(text string) (Target, error) {
	text = strings.TrimSpace(text)
	if scheme := schemeForm.FindStringSubmatch(text); scheme != nil && !isURL(text) {
		return Target{}, cure.With(fmt.Errorf("the database URL has the scheme %s, which is not Postgres's own", scheme[1]), form)
	}
	if !wellFormed(text) {
		return Target{}, unparsable()
	}
	config, _, err := read(text)
	if err != nil {
		return Target{}, err
	}
	conn := &config.ConnConfig.Config
	demand := demandOf(conn.ValidateConnect)
	target := Target{Config: config, Demand: demand, Writable: demand == wantReadWrite}
	// An edit to a service file must not leave one pool with connections to two databases.
	target.text = with(text, map[string]string{"user": conn.User, "dbname": cmp.Or(conn.Database, conn.User)})
	target.Extra = slices.DeleteFunc(slices.Sorted(maps.Keys(conn.RuntimeParams)), func(name string) bool {
		return name == "application_name" || name == "client_encoding"
	})
	config.BeforeConnect, config.BeforeClose = (&router{text: target.text}).prepare, cutSoon
	return target, nil
}

// EachHost returns a config for each host alone, in the string's order, that accepts
// any kind of server. The secrets in them are those of this moment, so call it again
// for later connections. They have the start-up parameters and time-out of t.Config.
func (t Target) EachHost() ([]*pgx.ConnConfig, error) {
	_, hosts, err := read(t.text)
	if err != nil {
		return nil, err
	}
	var configs []*pgx.ConnConfig
	for _, host := range hosts {
		config, _, err := read(host.alone(t.text))
		if err != nil {
			return nil, err
		}
		conn, model := config.ConnConfig, t.Config.ConnConfig
		conn.ValidateConnect, conn.ConnectTimeout, conn.RuntimeParams = nil, model.ConnectTimeout, maps.Clone(model.RuntimeParams)
		configs = append(configs, conn)
	}
	return configs, nil
}

// read reads a well-formed string, and the variables and files that go with it.
func read(text string) (*pgxpool.Config, []host, error) {
	config, err := parse(text)
	if err != nil {
		return nil, nil, err
	}
	if leaks(&config.ConnConfig.Config) {
		return nil, nil, unparsable()
	}
	for _, imply := range implications {
		if implied := imply(&config.ConnConfig.Config); implied != nil {
			text = with(text, implied)
			if config, err = parse(text); err != nil {
				return nil, nil, err
			}
		}
	}
	conn := &config.ConnConfig.Config
	hosts, err := listHosts(conn)
	if err != nil {
		return nil, nil, err
	}
	dialAddresses(conn, hosts)
	return config, hosts, applyClientParameters(conn)
}

func isURL(text string) bool {
	return strings.HasPrefix(text, "postgres://") || strings.HasPrefix(text, "postgresql://")
}

// afterCredentials returns a URL from its hosts on.
func afterCredentials(text string) string {
	_, rest, _ := strings.Cut(text, "://")
	if end := strings.IndexAny(rest, "@/"); end >= 0 && rest[end] == '@' {
		return rest[end+1:]
	}
	return rest
}

func unparsable() error { return cure.With(errors.New("the database URL cannot be parsed"), form) }

// wellFormed checks syntax alone, since pgx's complaints about that quote pieces
// of the string.
func wellFormed(text string) bool {
	if isURL(text) {
		// An @ beyond the credentials is from a password with an @ or a / in it.
		if address, _, _ := strings.Cut(afterCredentials(text), "?"); strings.Contains(address, "@") {
			return false
		}
	}
	// With no key allowed, pgx stops once it has split the string. Only a syntax
	// error has a cause.
	_, err := pgconn.ParseConfigWithOptions(text, pgconn.ParseConfigOptions{ConnStringAllowedKeys: []string{}})
	return text == "" || errors.Unwrap(err) == nil
}

// parse reads a well-formed string, and names a bad value or a missing file.
func parse(text string) (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(text)
	refusal, ok := errors.AsType[*pgconn.ParseConfigError](err)
	if !ok {
		return config, err
	}
	refusal.ConnString = ""
	cause := strings.TrimPrefix(refusal.Error(), "cannot parse ``: ")
	if strayPassword.MatchString(cause) {
		return nil, unparsable()
	}
	return nil, cure.With(fmt.Errorf("the database URL cannot be used: %s", cause), "mend that parameter or file; %s", form)
}

// leaks reports whether part of a password may have landed in a field that
// errors and servers' logs show.
func leaks(conn *pgconn.Config) bool {
	shown := []string{conn.Host, conn.User, conn.Database}
	for name, value := range conn.RuntimeParams {
		if !settingName.MatchString(name) {
			return true
		}
		shown = append(shown, value)
	}
	return slices.ContainsFunc(shown, strayPassword.MatchString)
}

// with adds parameters to a well-formed string. They override those of the same name.
func with(text string, parameters map[string]string) string {
	for name, value := range parameters {
		if isURL(text) {
			text = openQuery(text) + name + "=" + strings.ReplaceAll(url.QueryEscape(value), "+", "%20")
		} else {
			text = closeKeywords(text) + fmt.Sprintf(" %s='%s'", name, strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(value))
		}
	}
	return text
}

// openQuery returns a URL in such a form that a parameter can follow.
func openQuery(text string) string {
	_, query, found := strings.Cut(afterCredentials(text), "?")
	switch {
	case !found:
		return text + "?"
	case query == "" || strings.HasSuffix(query, "&"):
		return text
	}
	return text + "&"
}

// closeKeywords ends the last value, which would take in the next keyword if it
// were empty or ended in a lone backslash.
func closeKeywords(text string) string {
	if backslashes := len(text) - len(strings.TrimRight(text, `\`)); backslashes%2 == 1 {
		text = text[:len(text)-1]
	}
	if endsInEmptyValue.MatchString(text) {
		return text + "''"
	}
	return text
}
