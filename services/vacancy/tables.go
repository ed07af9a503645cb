package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/alecthomas/kong"

	"github.com/vacancy/vacancy/internal/answer/namespace"
	"github.com/vacancy/vacancy/pkg/hint"
	"github.com/vacancy/vacancy/pkg/source"
)

type tableFlags struct {
	Table       perTable[string]       `sep:";" placeholder:"TABLE" help:"An existing table, as SQL names it. Repeat it for tables that share one namespace. Default: Vacancy's own."`
	Column      perTable[string]       `sep:";" placeholder:"COLUMN" help:"The column of names. Like the next four, give it once for all tables or once for each."`
	Match       perTable[source.Match] `sep:";" placeholder:"RULE" enum:"auto,exact,lower,upper,lower-input" default:"auto" help:"When two names are the same: ${enum}. auto reads the unique index."`
	Where       perTable[string]       `sep:";" placeholder:"SQL" help:"Only rows that meet this condition hold their name. '' is no condition."`
	ScopeColumn perTable[string]       `sep:";" placeholder:"COLUMN" help:"A tenant column. Each check then gives its value as scope. '' is none."`
	IDColumn    perTable[string]       `name:"id-column" sep:";" placeholder:"COLUMN" help:"A column of row ids. A check may then leave one row out, with exclude. '' is none."`
}

// perTable is a flag with one value for all tables, or one for each. It keeps an
// empty value, which kong would drop, and so hand one table another's.
type perTable[T ~string] []T

// Decode adds the values of one use of the flag.
func (values *perTable[T]) Decode(ctx *kong.DecodeContext) error {
	var text string
	if err := ctx.Scan.PopValueInto("value", &text); err != nil {
		return err
	}
	// A further character keeps the last value from being empty while it is split.
	parts := kong.SplitEscaped(text+".", ';')
	last := &parts[len(parts)-1]
	*last = (*last)[:len(*last)-1]
	for _, part := range parts {
		*values = append(*values, T(cmp.Or(part, ctx.Value.Default)))
	}
	return nil
}

// given returns the values up to the last that is not the default.
func (values perTable[T]) given(byDefault T) perTable[T] {
	for len(values) > 0 && values[len(values)-1] == byDefault {
		values = values[:len(values)-1]
	}
	return values
}

// fits reports whether there is a value for all tables, or one for each. Defaults
// beyond that are left by a closing semicolon.
func (values perTable[T]) fits(tables int, byDefault T) bool {
	return len(values) <= 1 || len(values) >= tables && len(values.given(byDefault)) <= tables
}

// of returns the value for table i.
func (values perTable[T]) of(i int) T {
	if len(values) == 0 {
		return ""
	}
	return values[min(i, len(values)-1)]
}

// tables returns at least one, which may be Vacancy's own.
func (f tableFlags) tables() ([]namespace.Table, error) {
	names, columns := f.Table.given(""), f.Column.given("")
	tables := max(len(names), len(columns))
	switch {
	case len(names) == 0 && len(columns)+len(f.Where.given(""))+len(f.ScopeColumn.given(""))+len(f.Match.given(source.Auto)) > 0:
		return nil, hint.With(errors.New("--column, --match, --where and --scope-column describe an existing table"), "name it with --table")
	case len(names) > 0 && len(columns) == 0:
		return nil, hint.With(errors.New("--table needs --column"), "name the column that holds the usernames")
	case slices.Contains(names, "") || slices.Contains(columns, ""):
		return nil, hint.With(errors.New("a --table or --column is empty"), "give each a name")
	case tables > namespace.MaxTables:
		return nil, fmt.Errorf("%d tables are over the limit of %d", tables, namespace.MaxTables)
	case tables == 0:
		return []namespace.Table{{IDColumn: f.IDColumn.of(0)}}, nil
	}
	for _, flag := range []struct {
		name string
		fits bool
	}{
		{"--table", names.fits(tables, "")}, {"--column", columns.fits(tables, "")}, {"--match", f.Match.fits(tables, source.Auto)},
		{"--where", f.Where.fits(tables, "")}, {"--scope-column", f.ScopeColumn.fits(tables, "")}, {"--id-column", f.IDColumn.fits(tables, "")},
	} {
		if !flag.fits {
			return nil, hint.With(fmt.Errorf("%s has the wrong number of values for %s", flag.name, plural(tables, "table")),
				`give each of --column, --match, --where, --scope-column and --id-column once, or once for each --table; write a ; in a value as \;`)
		}
	}
	specs := make([]namespace.Table, tables)
	for i := range specs {
		specs[i] = namespace.Table{
			Table: names.of(i), Column: columns.of(i), Match: string(f.Match.of(i)),
			Where: f.Where.of(i), ScopeColumn: f.ScopeColumn.of(i), IDColumn: f.IDColumn.of(i),
		}
	}
	return specs, nil
}
