package vacancy

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/vacancy/vacancy/pkg/config"
	"github.com/vacancy/vacancy/services/process"
)

// Config holds a Checker's settings. Only DatabaseURL, Table and Column are needed.
// Each field means what the flag of the same name does, and errors name it as that
// flag: see docs/configuration.md.
type Config struct {
	// DatabaseURL leads straight to the primary.
	DatabaseURL string
	// LookupURL is a standby or pooler for the confirming queries.
	LookupURL string
	// Name names the slot, publication and stream. The default is "vacancy".
	Name string

	// Table and Column hold the names, and are written as in SQL. Without them,
	// the table is the one that `vacancy migrate` makes.
	Table, Column string
	// Match says when two names are the same: "exact", "lower", "upper",
	// "lower-input" or "upper-input". By default it is read from the unique index.
	Match string
	// Where is an SQL condition. Only rows that meet it hold their name.
	Where string
	// ScopeColumn is a tenant column. Every check then needs the Scope option.
	ScopeColumn string
	// IDColumn allows the Exclude option.
	IDColumn string
	// Protect is an SQL condition. Rows that meet it are guarded from a wider range of imitations. It needs Lookalikes.
	Protect string

	// Kind is "username", the default, "email" or "key".
	Kind string
	// MinLength and MaxLength count characters. They default to 1 and the column's width.
	MinLength, MaxLength int
	// NamePattern is a regular expression that must match the whole name.
	NamePattern string
	// NamePatternMessage is the Detail of a name that does not match it.
	NamePatternMessage string
	// Trim, if it points to false, makes the spaces around a name a part of it.
	Trim *bool
	// Normalize is "nfc" or "nfkc", if the application stores names in that form.
	Normalize string
	// Reserved are names that no one may have. * and ? are wildcards.
	Reserved []string
	// ReservedFile holds more, and is read again when it changes. ReservedField is its column or key.
	ReservedFile, ReservedField string
	// ReservedLookalikes also reserves whatever looks like a reserved name.
	ReservedLookalikes bool
	// Lookalikes refuses names that imitate a stored one, by any of "letters" and "separators".
	Lookalikes []string

	// Namespaces stands in place of all the fields from Table to here, for several kinds of
	// name. A check chooses with the Namespace option, or else gets DefaultNamespace.
	Namespaces       map[string]NamespaceConfig
	DefaultNamespace string

	// MaxStaleness is the bound, from 50 ms to an hour. The default is a second.
	MaxStaleness time.Duration
	// FalsePositiveRate is the share of free names that may cost a query. The default is 0.001.
	FalsePositiveRate float64
	// AuditRate is the share of the filter's answers to check again in Postgres.
	// The default is 0.0002, and a negative rate checks none.
	AuditRate float64
	// LookupConnections are for asking Postgres about names. The default is 4.
	LookupConnections int
	// RememberTaken is how many taken names to remember. A fleet's workers need it too.
	RememberTaken int
	// RestBelow has Postgres answer, and spares it the cost of proofs, while fewer than
	// this many names a second are asked. The default of 0 never rests.
	RestBelow int
	// FailoverSlot makes the slot a failover slot, on Postgres 17 or later.
	FailoverSlot bool
	// AcceptUncappedWAL keeps a slot that outlives its worker though max_slot_wal_keep_size is unlimited.
	// That spares a scan at each start, but a stopped program then keeps WAL until the disk is full.
	AcceptUncappedWAL bool

	// NATSURL joins the fleet on that server as a node, and that fleet must have a
	// worker. Without it the Checker is its own worker, on an embedded server. Only
	// one such Checker can hold the slot; the others answer from Postgres.
	NATSURL string
	// NATSCreds and NATSCA are files: credentials, and a certificate authority.
	NATSCreds, NATSCA string
	// NATSCert and NATSKey are files too: a client certificate, and its private key.
	NATSCert, NATSKey string
	// NATSToken, or NATSUser with NATSPassword, are other ways to log in.
	NATSToken, NATSUser, NATSPassword string
	// NATSDomain is the JetStream domain, if NATSURL leads to a leaf node outside it.
	NATSDomain string
	// NATSMaxBytes is the storage to reserve in NATS.
	NATSMaxBytes int64
	// ID is this node's name in the fleet. The default is its host and process id.
	ID string
	// DataDir lets the embedded server keep the filter, so that Open need not scan the table.
	DataDir string

	// Logger, if set, is told of changes and faults.
	Logger *slog.Logger
}

// NamespaceConfig is one kind of name. Its fields are as in Config.
type NamespaceConfig struct {
	// Kind is "username", the default, "email" or "key".
	Kind   string
	Tables []TableConfig

	MinLength, MaxLength   int
	NamePattern, Normalize string
	NamePatternMessage     string
	Trim                   *bool
	Reserved               []string
	ReservedFile           string
	ReservedField          string
	ReservedLookalikes     bool
	Lookalikes             []string
}

// TableConfig is one column of a namespace. Its fields are as in Config.
type TableConfig struct {
	Table, Column, Match, Where, ScopeColumn, IDColumn, Protect string
	// Status is what its names are reported as: "taken", the default, or "held".
	Status string
	// Optional lets the table or column be missing, as before or after a rename. It then holds no names.
	Optional bool
}

// namespace returns n as the settings of the given name, with a default for each that is zero.
func (n NamespaceConfig) namespace(name string) config.Namespace {
	usual := config.OneTable()
	result := config.Namespace{Name: name, Reserved: n.Reserved, Policy: config.Policy{
		Kind: cmp.Or(n.Kind, usual.Kind), Normalize: cmp.Or(n.Normalize, usual.Normalize),
		MinLength: n.MinLength, MaxLength: n.MaxLength, NamePattern: n.NamePattern, NamePatternMessage: n.NamePatternMessage, Trim: n.Trim,
		ReservedFile: n.ReservedFile, ReservedField: n.ReservedField, ReservedLookalikes: n.ReservedLookalikes, Lookalikes: n.Lookalikes,
	}}
	for _, t := range n.Tables {
		t.Match, t.Status = cmp.Or(t.Match, usual.Tables[0].Match), cmp.Or(t.Status, usual.Tables[0].Status)
		result.Tables = append(result.Tables, config.Table(t))
	}
	return result
}

func (c Config) namespaces() (all []config.Namespace, _ error) {
	only := NamespaceConfig{
		Tables: []TableConfig{{
			Table: c.Table, Column: c.Column, Match: c.Match, Where: c.Where, ScopeColumn: c.ScopeColumn, IDColumn: c.IDColumn, Protect: c.Protect,
		}},
		Kind: c.Kind, Normalize: c.Normalize, Trim: c.Trim, Lookalikes: c.Lookalikes,
		MinLength: c.MinLength, MaxLength: c.MaxLength, NamePattern: c.NamePattern, NamePatternMessage: c.NamePatternMessage,
		Reserved: c.Reserved, ReservedFile: c.ReservedFile, ReservedField: c.ReservedField, ReservedLookalikes: c.ReservedLookalikes,
	}.namespace("")
	if len(c.Namespaces) == 0 {
		return []config.Namespace{only}, nil
	}
	if _, nameless := c.Namespaces[""]; nameless {
		return nil, errors.New("a namespace needs a name")
	}
	if !reflect.DeepEqual(only, config.OneTable()) {
		return nil, errors.New("with Namespaces, each has its own table and policy settings")
	}
	for _, name := range slices.Sorted(maps.Keys(c.Namespaces)) {
		all = append(all, c.Namespaces[name].namespace(name))
	}
	return all, nil
}

// asSettings returns c with a default for each setting that is zero or that it lacks.
func (c Config) asSettings() (_ config.Settings, err error) {
	s := config.Default[config.Settings]()
	s.Roles, s.DefaultNamespace = []config.Role{config.API}, c.DefaultNamespace
	s.Database = config.Database{DatabaseURL: config.Line(c.DatabaseURL), Name: cmp.Or(c.Name, s.Name)}
	s.ID, s.DataDir, s.LookupURL = c.ID, c.DataDir, config.Line(c.LookupURL)
	s.FailoverSlot, s.AcceptUncappedWAL = c.FailoverSlot, c.AcceptUncappedWAL
	s.Filter = config.Filter{
		Checker: s.Checker, MaxStaleness: cmp.Or(c.MaxStaleness, s.MaxStaleness),
		FalsePositiveRate: cmp.Or(c.FalsePositiveRate, s.FalsePositiveRate), AuditRate: max(cmp.Or(c.AuditRate, s.AuditRate), 0),
		LookupConnections: cmp.Or(c.LookupConnections, s.LookupConnections), RememberTaken: c.RememberTaken, RestBelow: c.RestBelow,
	}
	s.NATSConnection = config.NATSConnection{
		NATSURL: config.Line(c.NATSURL), NATSDomain: c.NATSDomain, NATSMaxBytes: config.ByteSize(c.NATSMaxBytes),
		NATSCreds: c.NATSCreds, NATSToken: config.Token(c.NATSToken), NATSUser: c.NATSUser, NATSPassword: config.Line(c.NATSPassword),
		NATSCA: c.NATSCA, NATSCert: c.NATSCert, NATSKey: c.NATSKey,
	}
	if c.NATSURL == "" {
		s.Roles = append(s.Roles, config.Worker)
	}
	if s.ID == "" {
		host, _ := os.Hostname() // the process id alone will do
		s.ID = fmt.Sprintf("%s/%d", host, os.Getpid())
	}
	s.Namespaces, err = c.namespaces()
	return s, err
}

func (c Config) settings() (given process.Config, err error) {
	if c.DatabaseURL == "" {
		return given, errors.New("DatabaseURL is empty")
	}
	s, err := c.asSettings()
	if err != nil {
		return given, err
	}
	given, err = process.NewConfig(s, cmp.Or(c.Logger, slog.New(slog.DiscardHandler)))
	given.InProgram = true
	if key := config.Blamed(err); len(c.Namespaces) > 0 && (strings.HasPrefix(key, "namespaces.") || key == "default-namespace") {
		err = fmt.Errorf("%s: %w", key, err)
	}
	return given, err
}
