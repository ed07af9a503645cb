// Package pgurl reads a Postgres connection string as psql does. No error that
// it returns holds a password, and no mistyped string reaches a server.
package pgurl

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/vacancy/vacancy/pkg/hint"
)

const form = "write it as postgres://user:password@host:5432/database, with special characters percent-encoded"

// Target is where a connection string leads.
type Target struct {
	// Config accepts only a primary.
	Config *pgxpool.Config
	// Writable is set by target_session_attrs=read-write: a primary that has been
	// made read-only will not do either.
	Writable bool
	// Extra names the parameters that libpq does not have. They go to the server
	// as settings.
	Extra []string
}

var (
	schemeForm  = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+.:_-]*)://`)
	settingName = regexp.MustCompile(`^[A-Za-z_][\w.$]*$`)
	// A password that a missing or foreign separator has left inside another value.
	strayPassword = regexp.MustCompile(`(?i)(password|pwd)\s*=`)
)

// Parse reads a URL, or keywords and values.
func Parse(text string) (Target, error) {
	text = strings.TrimSpace(text)
	if scheme := schemeForm.FindStringSubmatch(text); scheme != nil && !isURL(text) {
		return Target{}, hint.With(fmt.Errorf("the database URL has the scheme %s, which is not Postgres's own", scheme[1]), form)
	}
	if !wellFormed(text) {
		return Target{}, unparsable()
	}
	config, err := parse(text)
	if err != nil {
		return Target{}, err
	}
	conn := &config.ConnConfig.Config
	if leaks(conn) {
		return Target{}, unparsable()
	}
	if implied := impliedBy(conn); len(implied) > 0 {
		if config, err = parse(with(text, implied)); err != nil {
			return Target{}, err
		}
		conn = &config.ConnConfig.Config
	}
	if err := applyClientParameters(conn); err != nil {
		return Target{}, err
	}
	target := Target{Config: config, Writable: sameFunc(conn.ValidateConnect, pgconn.ValidateConnectTargetSessionAttrsReadWrite)}
	// A standby would confirm names from the past, whatever the URL prefers.
	// read-write refuses one too, so it is the only choice that stands.
	if !target.Writable {
		conn.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsPrimary
	}
	target.Extra = slices.DeleteFunc(slices.Sorted(maps.Keys(conn.RuntimeParams)), func(name string) bool {
		return name == "application_name" || name == "client_encoding"
	})
	return target, nil
}

func isURL(text string) bool {
	return strings.HasPrefix(text, "postgres://") || strings.HasPrefix(text, "postgresql://")
}

func unparsable() error { return hint.With(errors.New("the database URL cannot be parsed"), form) }

// wellFormed checks syntax alone, since pgx's complaints about that quote pieces
// of the string.
func wellFormed(text string) bool {
	if _, rest, _ := strings.Cut(text, "://"); isURL(text) {
		// An @ beyond the credentials is from a password with an @ or a / in it.
		if end := strings.IndexAny(rest, "@/"); end >= 0 && rest[end] == '@' {
			rest = rest[end+1:]
		}
		if address, _, _ := strings.Cut(rest, "?"); strings.Contains(address, "@") {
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
	return nil, hint.With(fmt.Errorf("the database URL cannot be used: %s", cause), "mend that parameter or file; %s", form)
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

// with adds parameters to a string that has some. They override those of the same name.
func with(text string, parameters map[string]string) string {
	for name, value := range parameters {
		if isURL(text) {
			text = strings.TrimRight(text, "&") + "&" + name + "=" + url.QueryEscape(value)
		} else {
			text += fmt.Sprintf(" %s='%s'", name, strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(value))
		}
	}
	return text
}

// sameFunc is the only way to learn which target_session_attrs pgx found, in the
// string, a service file or the environment.
func sameFunc(a, b pgconn.ValidateConnectFunc) bool {
	return reflect.ValueOf(a).Pointer() == reflect.ValueOf(b).Pointer()
}
