package pgurl

import (
	"crypto/tls"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/vacancy/vacancy/pkg/cure"
)

func mustParse(t *testing.T, text string) Target {
	t.Helper()
	target, err := Parse(text)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return target
}

func TestARefusalNamesItsCauseAndNeverThePassword(t *testing.T) {
	for text, cause := range map[string]string{
		"postgresql+psycopg://u:hunter2@db/app":                             "the scheme postgresql+psycopg",
		"jdbc:postgresql://db/app?password=hunter2":                         "the scheme jdbc:postgresql",
		"mysql://u:hunter2@db/app":                                          "the scheme mysql",
		"u:hunter2@db/app":                                                  "cannot be parsed",
		"postgres://u:hun/hunter2@db/app":                                   "cannot be parsed",
		"postgres://u:a@hunter2@db/app":                                     "cannot be parsed",
		"postgres://u:hunter2%zz@db/app":                                    "cannot be parsed",
		"Host=db;Username=u;Password=hunter2":                               "cannot be parsed",
		"postgres://db/app?user=u;password=hunter2":                         "cannot be parsed",
		"host=db password='hunter2":                                         "cannot be parsed",
		"postgres://u:hunter2@db/app?sslmode=always":                        "sslmode",
		"postgres://u:hunter2@db/app?sslmode=verify-ca&sslrootcert=/no/crt": "/no/crt",
		"postgres://u:hunter2@db/app?gssencmode=require":                    "gssencmode=require",
		"postgres://u:hunter2@db/app?keepalives_idle=soon":                  "keepalives_idle",
		"postgres://u:hunter2@a,b/app?hostaddr=127.0.0.1":                   "one address for each host",
	} {
		_, err := Parse(text)
		if err == nil {
			t.Errorf("%s was accepted", text)
		} else if said := cure.Line(err); !strings.Contains(said, cause) || strings.Contains(said, "hunter2") {
			t.Errorf("%s got %q, want %q", text, said, cause)
		}
	}
}

func TestOnlyWhatLibpqLacksGoesToTheServer(t *testing.T) {
	for _, text := range []string{
		"postgres://db/app?gssencmode=disable&keepalives_idle=30&sslcrl=&load_balance_hosts=random&application_name=x&schema=public",
		"host=db gssencmode=prefer keepalives=0 requirepeer=postgres schema=public\n",
	} {
		if extra := mustParse(t, text).Extra; !slices.Equal(extra, []string{"schema"}) {
			t.Errorf("%s sends %v", text, extra)
		}
	}
}

func TestLibpqsOwnParametersTakeEffect(t *testing.T) {
	conn := mustParse(t, "postgres://db.invalid:6543/app?hostaddr=127.0.0.9&requiressl=1&ssl_min_protocol_version=TLSv1.3").Config.ConnConfig
	addresses, err := conn.LookupFunc(t.Context(), conn.Host)
	if err != nil || !slices.Equal(addresses, []string{"127.0.0.9:6543"}) {
		t.Errorf("hostaddr gives %v, %v", addresses, err)
	}
	if len(conn.Fallbacks) > 0 || conn.TLSConfig.MinVersion != tls.VersionTLS13 {
		t.Errorf("want only TLS 1.3, got %x and %d fallbacks", conn.TLSConfig.MinVersion, len(conn.Fallbacks))
	}
}

func TestNothingLessThanAPrimaryIsAccepted(t *testing.T) {
	for _, attrs := range []string{"any", "read-only", "standby", "prefer-standby", "primary", "read-write"} {
		target, want := mustParse(t, "postgres://a,b/app?target_session_attrs="+attrs), pgconn.ValidateConnectTargetSessionAttrsPrimary
		if attrs == "read-write" {
			want = pgconn.ValidateConnectTargetSessionAttrsReadWrite
		}
		if demandOf(target.Config.ConnConfig.ValidateConnect) != demandOf(want) || target.Writable != (attrs == "read-write") {
			t.Errorf("%s is not held to the right test", attrs)
		}
	}
}

func TestRequiringTLSByVariableWeakensNoMode(t *testing.T) {
	t.Setenv("PGREQUIRESSL", "1")
	if conn := mustParse(t, "postgres://db").Config.ConnConfig; conn.TLSConfig == nil || len(conn.Fallbacks) > 0 {
		t.Error("a connection may go without TLS")
	}
	if conn := mustParse(t, "host=db,/socket sslmode=verify-full").Config.ConnConfig; conn.TLSConfig.InsecureSkipVerify {
		t.Error("a socket among the hosts turned off verification")
	}
}

func TestAStringMeansTheSameForLaterConnectionsHoweverItEnds(t *testing.T) {
	t.Setenv("PGUSER", "a b+'c")
	t.Setenv("PGHOSTADDR", "127.0.0.9")
	for text, password := range map[string]string{
		"": "", "postgres://": "", "postgres://db?": "", "postgres://:a?b@db/app": "a?b", "postgres://[::1]:6543/app?password=a&": "a",
		"host=db password=": "", "password=a=": "a=", `password=a\`: "a", `password=a\\`: `a\`, "password='a b='": "a b=",
		"password='a' options =": "a", "password= a=": "a=",
	} {
		target := mustParse(t, text)
		configs, err := target.EachHost()
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		if got, first := configs[0], target.Config.ConnConfig; got.Password != password || got.User != "a b+'c" || got.Host != first.Host {
			t.Errorf("%s became user %q with password %q at %s", text, got.User, got.Password, got.Host)
		}
	}
}
