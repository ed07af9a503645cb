package vacancy

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"os"
	"reflect"
	"slices"
	"time"

	"github.com/vacancy/vacancy/internal/answer/namespace"
	"github.com/vacancy/vacancy/internal/run/process"
	"github.com/vacancy/vacancy/internal/settings/setting"
	"github.com/vacancy/vacancy/pkg/bus"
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
	// Match says when two names are the same: "exact", "lower", "upper" or
	// "lower-input". By default it is read from the unique index.
	Match string
	// Where is an SQL condition. Only rows that meet it hold their name.
	Where string
	// ScopeColumn is a tenant column. Every check then needs the Scope option.
	ScopeColumn string
	// IDColumn allows the Exclude option.
	IDColumn string

	// MinLength and MaxLength count characters. They default to 1 and the column's width.
	MinLength, MaxLength int
	// NamePattern is a regular expression that must match the whole name.
	NamePattern string
	// Normalize is "nfc" or "nfkc", if the application stores names in that form.
	Normalize string
	// Reserved are names that no one may have. * and ? are wildcards.
	Reserved []string
	// ReservedFile holds more, and is read again when it changes. With ReservedLookalikes, whatever looks like one is reserved too.
	ReservedFile       string
	ReservedLookalikes bool

	// Namespaces stands in place of all the fields from Table to here, for several kinds of
	// name. A check chooses with the Namespace option, or else gets DefaultNamespace.
	Namespaces       map[string]NamespaceConfig
	DefaultNamespace string

	// MaxStaleness is the bound, from 50 ms to an hour. The default is a second.
	MaxStaleness time.Duration
	// FalsePositiveRate is the share of free names that may cost a query. The default is 0.001.
	FalsePositiveRate float64
	// LookupConnections are for asking Postgres about names. The default is 4.
	LookupConnections int
	// RememberTaken is how many taken names to remember. A fleet's workers need it too.
	RememberTaken int

	// NATSURL joins the fleet on that server as a node, and that fleet must have a
	// worker. Without it the Checker is its own worker, on an embedded server. Only
	// one such Checker can hold the slot; the others answer from Postgres.
	NATSURL string
	// NATSCreds and NATSCA are files: credentials, and a certificate authority.
	NATSCreds, NATSCA string
	// ID is this node's name in the fleet. The default is its host and process id.
	ID string
	// DataDir lets the embedded server keep the filter, so that Open need not scan the table.
	DataDir string

	// Logger, if set, is told of changes and faults.
	Logger *slog.Logger
}

// NamespaceConfig is one kind of name. Its fields are as in Config.
type NamespaceConfig struct {
	// Kind is "username", the default, or "email".
	Kind   string
	Tables []TableConfig

	MinLength, MaxLength   int
	NamePattern, Normalize string
	Reserved               []string
	ReservedFile           string
	ReservedLookalikes     bool
}

// TableConfig is one column of a namespace. Its fields are as in Config.
type TableConfig struct {
	Table, Column, Match, Where, ScopeColumn, IDColumn string
	// Status is what its names are reported as: "taken", the default, or "held".
	Status string
}

func (c Config) namespaces() (*namespace.Set, error) {
	only := NamespaceConfig{
		Tables:    []TableConfig{{Table: c.Table, Column: c.Column, Match: c.Match, Where: c.Where, ScopeColumn: c.ScopeColumn, IDColumn: c.IDColumn}},
		MinLength: c.MinLength, MaxLength: c.MaxLength, NamePattern: c.NamePattern, Normalize: c.Normalize,
		Reserved: c.Reserved, ReservedFile: c.ReservedFile, ReservedLookalikes: c.ReservedLookalikes,
	}
	all := c.Namespaces
	if _, nameless := all[""]; nameless {
		return nil, errors.New("a namespace needs a name")
	}
	if len(all) == 0 {
		all = map[string]NamespaceConfig{"": only}
	} else if !reflect.DeepEqual(only, NamespaceConfig{Tables: []TableConfig{{}}}) {
		return nil, errors.New("with Namespaces, each has its own table and policy settings")
	}
	var configs []namespace.Config
	for _, name := range slices.Sorted(maps.Keys(all)) {
		n := all[name]
		config := namespace.Config{
			Name: name, Kind: n.Kind, MinLength: n.MinLength, MaxLength: n.MaxLength, Pattern: n.NamePattern, Normalize: n.Normalize,
			Reserved: n.Reserved, ReservedFile: n.ReservedFile, Lookalikes: n.ReservedLookalikes,
		}
		for _, t := range n.Tables {
			config.Tables = append(config.Tables, namespace.Table(t))
		}
		configs = append(configs, config)
	}
	set, err := namespace.Load(configs, c.DefaultNamespace)
	if err != nil && len(c.Namespaces) > 0 {
		err = fmt.Errorf("%s: %w", setting.Key(err), err)
	}
	return set, err
}

func (c Config) settings() (s process.Config, err error) {
	if c.DatabaseURL == "" {
		return s, errors.New("DatabaseURL is empty")
	}
	s = process.Config{
		DatabaseURL: c.DatabaseURL, Name: cmp.Or(c.Name, process.DefaultName), ID: c.ID, Roles: []process.Role{process.API},
		Checker: process.Memory, Bound: cmp.Or(c.MaxStaleness, process.DefaultBound), Rate: cmp.Or(c.FalsePositiveRate, process.DefaultRate),
		AuditRate: process.DefaultAuditRate, LookupConnections: int32(min(cmp.Or(c.LookupConnections, process.DefaultLookupConnections), math.MaxInt32)),
		NATS: bus.Config{URL: c.NATSURL, CredentialsFile: c.NATSCreds, CAFile: c.NATSCA, Replicas: 1}, DataDir: c.DataDir,
		RememberTaken: c.RememberTaken, LookupURL: c.LookupURL,
		Guest: true, Log: cmp.Or(c.Logger, slog.New(slog.DiscardHandler)),
	}
	if c.NATSURL == "" {
		s.Roles = append(s.Roles, process.Worker)
	}
	if s.ID == "" {
		host, _ := os.Hostname() // the process id alone will do
		s.ID = fmt.Sprintf("%s/%d", host, os.Getpid())
	}
	s.Namespaces, err = c.namespaces()
	return s, cmp.Or(err, s.Validate())
}
