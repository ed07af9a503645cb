// Package config declares each of Vacancy's settings, once. A field in this file is a flag, a VACANCY_
// variable and a key of the configuration file, all named after it. Its tags are those of kong, the parser
// of the command line, which package cli runs. In the file, a FILE or DIR is relative to the file itself.
// A Token or a Line may be a secret, and is never printed. Limits, and rules that join settings, are in validate.go.
package config

import (
	"log/slog"
	"time"
)

// Settings are all that one process is told. Errors name each by its flag.
type Settings struct {
	Database `group:"Process"`
	Process  `group:"Process"`
	Service
	NATSConnection `group:"NATS"`
	NATSHosting    `group:"NATS"`

	// Namespaces holds at least one. That of a deployment set up by flags has no name.
	Namespaces       []Namespace `kong:"-"`
	DefaultNamespace string      `kong:"-"`
}

// Database says which deployment a command is about.
type Database struct {
	DatabaseURL Line   `required:"" placeholder:"URL" help:"The writable primary, as postgres://user:password@host:5432/database."`
	Name        string `default:"vacancy" help:"Names the slot, publication, stream and keys, so that deployments can share servers."`
}

// Process holds the settings that serve takes, and dev chooses for itself.
type Process struct {
	Roles             []Role        `enum:"worker,node,api" default:"worker,node,api" help:"What this process does: any of ${enum}."`
	ID                string        `placeholder:"ID" help:"This process's name in the fleet. Default: its host and port."`
	DataDir           string        `type:"path" placeholder:"DIR" help:"Where the embedded NATS server keeps its data. Default: a temporary directory, so each start scans the table."`
	LookupURL         Line          `placeholder:"URL" help:"A standby or pooler for the confirming queries. Default: --database-url."`
	FailoverSlot      bool          `help:"Make the slot a failover slot, which standbys can keep a copy of. Postgres 17 or later."`
	AcceptUncappedWAL bool          `help:"Keep a slot that outlives its worker though max_slot_wal_keep_size is unlimited. It spares scans, and can fill the disk."`
	WaitForPostgres   bool          `help:"Start while Postgres is down, and be unready until it is up."`
	Drain             time.Duration `default:"0s" help:"After SIGTERM, fail /readyz and go on serving for this long."`
}

// Service holds the settings that both serve and dev take.
type Service struct {
	Filter      `group:"Filter"`
	HTTP        `group:"HTTP"`
	SharedRedis `group:"Redis"`
	Logs        `group:"Logs"`
}

// Filter says how checks are answered.
type Filter struct {
	Checker           Checker       `enum:"postgres,memory,redis,redisbloom" default:"memory" help:"Where the filter lives: ${enum}."`
	MaxStaleness      time.Duration `default:"1s" help:"The bound: a name committed longer ago than this is never reported available. 50ms to 1h."`
	FalsePositiveRate float64       `default:"0.001" help:"The share of free names that may cost a query. 0.000001 to 0.1."`
	AuditRate         float64       `default:"0.0002" help:"The share of the filter's answers to check again in Postgres, at most 100 a second."`
	LookupConnections int           `default:"4" help:"Connections for asking Postgres about names. 1 to 64."`
	RememberTaken     int           `placeholder:"N" help:"How many taken names a node may remember, up to 10,000,000. The worker needs it too. Default: 0, or 100,000 under dev."`
	RestBelow         int           `placeholder:"N" help:"Rest, and let Postgres answer, while fewer than this many names a second are asked. Default: 0, never."`
}

// HTTP says who may use the public and admin addresses, and how much.
type HTTP struct {
	Listen           string   `default:"127.0.0.1:8080" help:"The public API's address."`
	APIToken         Token    `placeholder:"TOKEN" help:"Demand this bearer token on the public /v1 routes."`
	APITokenFile     string   `placeholder:"FILE" help:"Demand one of the tokens in this file, one to a line. It is read again when it changes."`
	TrustedTokenFile string   `placeholder:"FILE" help:"Tokens whose holders are let in, and are not rate-limited."`
	NoPage           bool     `help:"Do not serve the live-check page."`
	CORSOrigin       []string `placeholder:"ORIGIN" help:"Let pages on these origins call the API, such as https://example.com, or *."`
	RateLimit        *float64 `placeholder:"N" help:"Names a second for each client; 0 is no limit. Default: 20, but none for direct requests to a loopback address."`
	MaxConnections   int      `placeholder:"N" help:"The most open at the public address. Default: what the descriptor limit allows."`
	TrustedProxy     []Proxy  `placeholder:"CIDR" help:"Addresses or ranges whose X-Forwarded-For is believed."`
	AdminListen      string   `default:"127.0.0.1:8081" help:"The admin address. Off loopback it needs a token."`
	AdminToken       Token    `placeholder:"TOKEN" help:"Demand this token on the admin address."`
	AdminTokenFile   string   `placeholder:"FILE" help:"Demand one of the tokens in this file there."`
}

// NATSConnection leads to the fleet's NATS servers.
type NATSConnection struct {
	NATSURL      Line     `name:"nats-url" placeholder:"URL" help:"NATS servers with JetStream, separated by commas. Default: an embedded one."`
	NATSCreds    string   `type:"existingfile" placeholder:"FILE" help:"A NATS credentials file."`
	NATSToken    Token    `placeholder:"TOKEN" help:"A NATS token."`
	NATSUser     string   `placeholder:"USER" help:"A NATS user."`
	NATSPassword Line     `placeholder:"PASSWORD" help:"That user's password."`
	NATSCA       string   `name:"nats-ca" type:"existingfile" placeholder:"FILE" help:"Use TLS, and trust this certificate authority."`
	NATSCert     string   `type:"existingfile" placeholder:"FILE" and:"nats-tls" help:"A client certificate for TLS."`
	NATSKey      string   `type:"existingfile" placeholder:"FILE" and:"nats-tls" help:"Its private key."`
	NATSDomain   string   `placeholder:"DOMAIN" help:"The JetStream domain, if --nats-url leads to a leaf node outside it."`
	NATSMaxBytes ByteSize `placeholder:"SIZE" help:"The storage to reserve in NATS for each replica, such as 500MB. Default: none, unless the account demands it."`
}

// NATSHosting says how a process provides NATS's streams and port to the rest of its fleet.
type NATSHosting struct {
	NATSReplicas int    `default:"1" help:"Copies of the stream and snapshots in a NATS cluster. 1 to 5."`
	NATSListen   string `placeholder:"HOST:PORT" help:"Let other processes reach the embedded NATS server here."`
}

// RedisConnection leads to the server that holds a shared filter.
type RedisConnection struct {
	RedisURL  Line   `placeholder:"URL" help:"Redis or Valkey, as redis://user:password@host:6379, or rediss:// for TLS."`
	RedisMode string `enum:"single,sentinel,cluster" default:"single" help:"What the URL leads to: ${enum}."`
	RedisCA   string `type:"existingfile" placeholder:"FILE" help:"Trust this certificate authority."`
}

// SharedRedis says how a shared filter is used.
type SharedRedis struct {
	RedisConnection
	RedisTimeout   time.Duration `default:"100ms" help:"How long a check waits for Redis before all go to Postgres. 1ms to 3s."`
	SignupFailOpen bool          `help:"Accept signups that the shared filter cannot be told of. The stream brings them within the bound."`
}

// Logs says what goes to standard error.
type Logs struct {
	LogLevel  slog.Level `default:"info" help:"debug, info, warn or error."`
	LogFormat string     `enum:"text,json" default:"text" help:"One of ${enum}."`
}

// Policy holds the keys of a namespace. As flags, they describe a deployment's only one.
type Policy struct {
	Kind               string   `enum:"username,email,key" default:"username" help:"What the names are: ${enum}."`
	Public             *bool    `help:"Answer without a token, or with --public=false, only with one. Default: only usernames are public."`
	MinLength          int      `placeholder:"N" help:"The fewest characters in a name. Default: 3 in Vacancy's own table, else 1."`
	MaxLength          int      `placeholder:"N" help:"The most characters in a name, up to 255. Default: 30 in Vacancy's own table, else the column's width."`
	NamePattern        string   `placeholder:"REGEXP" help:"Allow only names that match this in full."`
	NamePatternMessage string   `placeholder:"TEXT" help:"What to tell a person whose name does not match, in up to 200 bytes."`
	Trim               *bool    `help:"With --trim=false, spaces around a name are a part of it. Default: true."`
	Normalize          string   `enum:"none,nfc,nfkc" default:"none" help:"The Unicode form in which an existing table stores names: ${enum}."`
	ReservedFile       string   `placeholder:"FILE" help:"Names that no one may have, in any case: one to a line, or a .csv, .tsv, .json or .ndjson file. * and ? are wildcards, and # starts a comment line."`
	ReservedField      string   `placeholder:"NAME" help:"The column or key of --reserved-file that holds the names."`
	ReservedLookalikes bool     `help:"Also reserve names that look like those, such as admin with a Cyrillic a."`
	Lookalikes         []string `enum:"letters,separators" placeholder:"RULE" help:"Refuse names that imitate a stored one: by letters, as paypa1 does paypal; by separators, as serde_json does serde-json; or both."`
}

// Table is one column of a namespace. With no Table, it is Vacancy's own.
type Table = TableKeys[string]

// TableKeys are a table's settings. On the command line, a Value is one for all tables, or one for each.
type TableKeys[Value any] struct {
	Table       Value  `sep:";" placeholder:"TABLE" help:"An existing table, as SQL names it. Repeat it for tables that share one namespace. Default: Vacancy's own."`
	Column      Value  `sep:";" placeholder:"COLUMN" help:"The column of names. Like the other table flags, give it once for all tables or once for each."`
	Match       Value  `sep:";" placeholder:"RULE" enum:"auto,exact,lower,upper,lower-input,upper-input" default:"auto" help:"When two names are the same: ${enum}. auto reads the unique index."`
	Where       Value  `sep:";" placeholder:"SQL" help:"Only rows that meet this condition hold their name. '' is no condition."`
	ScopeColumn Value  `sep:";" placeholder:"COLUMN" help:"A tenant column. Each check then gives its value as scope. '' is none."`
	IDColumn    Value  `sep:";" placeholder:"COLUMN" help:"A column of row ids. A check may then leave one row out, with exclude. '' is none."`
	Protect     Value  `sep:";" placeholder:"SQL" help:"Guard the names of rows that meet this condition from a wider range of imitations. It needs --lookalikes."`
	Status      string `kong:"-" enum:"taken,held" default:"taken" help:"What its names are reported as."`
	Optional    bool   `kong:"-" help:"It holds no names while its table or column does not exist."`
}
