package source

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"

	"github.com/vacancy/vacancy/pkg/hint"
)

// Column is a column, with domains resolved to their base type.
type Column struct {
	Name, Type    string
	quoted        string // as the server deparses it
	typeSchema    string
	collation     string // ready for SQL; "" if the type has none
	deterministic bool
	generatedFrom string
	width         int // the most characters that it holds; 0 if there is no limit
}

func (c Column) textual() bool {
	return slices.Contains([]string{"text", "varchar", "bpchar", "citext"}, c.Type)
}

func (in snapshot) describeColumn(ctx context.Context, t Table, name string) (Column, error) {
	var c Column
	err := in.QueryRow(ctx, `
		SELECT a.attname, quote_ident(a.attname), base.typname, base.nspname,
		       coalesce(co.collnamespace::regnamespace || '.' || quote_ident(co.collname), ''),
		       coalesce(co.collisdeterministic, true),
		       coalesce((SELECT pg_get_expr(adbin, adrelid) FROM pg_catalog.pg_attrdef
		                 WHERE adrelid = a.attrelid AND adnum = a.attnum AND a.attgenerated <> ''), ''),
		       greatest(base.typmod - 4, 0) -- the length of varchar(n) and char(n) includes a header
		FROM pg_catalog.pg_attribute a
		LEFT JOIN pg_catalog.pg_collation co ON co.oid = a.attcollation
		CROSS JOIN LATERAL (
		  WITH RECURSIVE chain AS (
		    SELECT typname, typnamespace, typbasetype, greatest(typtypmod, a.atttypmod) AS typmod FROM pg_catalog.pg_type WHERE oid = a.atttypid
		    UNION ALL
		    SELECT t.typname, t.typnamespace, t.typbasetype, greatest(t.typtypmod, chain.typmod)
		    FROM chain JOIN pg_catalog.pg_type t ON t.oid = chain.typbasetype)
		  SELECT typname, nspname, typmod FROM chain JOIN pg_catalog.pg_namespace n ON n.oid = typnamespace WHERE typbasetype = 0) base
		WHERE a.attrelid = $1 AND a.attnum > 0 AND NOT a.attisdropped AND ARRAY[a.attname] = parse_ident($2)::name[]`,
		t.oid, name).Scan(&c.Name, &c.quoted, &c.Type, &c.typeSchema, &c.collation, &c.deterministic, &c.generatedFrom, &c.width)
	if errors.Is(err, pgx.ErrNoRows) || Code(err) == invalidParameter {
		return c, hint.With(noSuchColumn{t.SQL(), name}, missingCure)
	}
	if err != nil {
		return c, fmt.Errorf("find column %s of %s: %w", name, t.SQL(), err)
	}
	return c, nil
}

type noSuchColumn struct{ table, column string }

func (e noSuchColumn) Error() string {
	return fmt.Sprintf("table %s has no column %s", e.table, e.column)
}
func (e noSuchColumn) Unwrap() error { return errMissing }

// describeKey describes a column whose value comes with a check. It returns nil for no name.
func (in snapshot) describeKey(ctx context.Context, t Table, use, name string) (*Column, error) {
	if name == "" {
		return nil, nil
	}
	c, err := in.describeColumn(ctx, t, name)
	if err == nil && !c.textual() && !slices.Contains([]string{"int2", "int4", "int8", "uuid"}, c.Type) {
		err = hint.With(fmt.Errorf("%s column %s has type %s", use, c.quoted, c.Type), "name a text, integer or uuid column")
	}
	return &c, err
}

const maxKeyBytes = 255

var uuidForm = regexp.MustCompile(`^[0-9a-fA-F]{8}(-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}$`)

// checkValue refuses a value that Postgres would, so that it cannot fail a
// statement shared with other callers. A nil column takes any text.
func (c *Column) checkValue(parameter, value string) error {
	switch {
	case len(value) > maxKeyBytes || !utf8.ValidString(value) || strings.ContainsRune(value, 0):
		return fmt.Errorf("%s must be UTF-8 text of at most %d bytes", parameter, maxKeyBytes)
	case c == nil || c.textual():
	case c.Type == "uuid":
		if !uuidForm.MatchString(value) {
			return fmt.Errorf("%s must be a UUID", parameter)
		}
	default:
		size := 8 * int(c.Type[len("int")]-'0')
		if _, err := strconv.ParseInt(value, 10, size); err != nil {
			return fmt.Errorf("%s must be a %d-bit integer", parameter, size)
		}
	}
	return nil
}
