package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/alecthomas/kong"
	"github.com/dustin/go-humanize/english"

	"github.com/vacancy/vacancy/pkg/config"
	"github.com/vacancy/vacancy/pkg/cure"
)

// TableFlags has a flag for each key of a table.
type TableFlags = config.TableKeys[perTable]

// perTable is a flag with one value for all tables, or one for each. It keeps an
// empty value, which kong would drop, and so hand one table another's.
type perTable []string

// Decode adds the values of one use of the flag.
func (values *perTable) Decode(ctx *kong.DecodeContext) error {
	var text string
	if err := ctx.Scan.PopValueInto("value", &text); err != nil {
		return err
	}
	// A further character keeps the last value from being empty while it is split.
	parts := kong.SplitEscaped(text+".", ';')
	last := &parts[len(parts)-1]
	*last = (*last)[:len(*last)-1]
	for _, part := range parts {
		*values = append(*values, cmp.Or(part, ctx.Value.Default))
	}
	return nil
}

// tableValues returns a table flag's values, and those up to the last that is not the default.
// The rest may only have been left by a closing semicolon.
func (in *Input) tableValues(key string) (all, given perTable) {
	flag := in.flag(key)
	if flag == nil {
		return nil, nil
	}
	all = flag.Target.Interface().(perTable)
	given = all
	for len(given) > 0 && given[len(given)-1] == flag.Default {
		given = given[:len(given)-1]
	}
	return all, given
}

// tables returns at least one, which may be Vacancy's own.
func (in *Input) tables() ([]config.Table, error) {
	_, names := in.tableValues("table")
	_, columns := in.tableValues("column")
	count := max(len(names), len(columns), 1)
	switch {
	case len(names) > 0 && len(columns) == 0:
		return nil, cure.With(errors.New("--table needs --column"), "name the column that holds the usernames")
	case slices.Contains(names, "") || slices.Contains(columns, ""):
		return nil, cure.With(errors.New("a --table or --column is empty"), "give each a name")
	case count > config.MaxTables:
		return nil, fmt.Errorf("%d tables are over the limit of %d", count, config.MaxTables)
	}
	tables := slices.Repeat([]config.Table{config.Default[config.Table]()}, count)
	for i := range tables {
		for _, f := range config.Fields(&tables[i]) {
			values, given := in.tableValues(f.Key)
			if f.Key == "table" || f.Key == "column" {
				values = given // every table needs both, so an empty value is never meant for one
			}
			switch {
			case len(given) == 0 && len(values) <= 1:
				continue
			case len(names) == 0 && len(given) > 0 && f.Key != "id-column" && f.Key != "protect":
				return nil, cure.With(errors.New("--column, --match, --where and --scope-column describe an existing table"),
					"name it with --table")
			case len(values) > 1 && (len(values) < count || len(given) > count):
				return nil, cure.With(fmt.Errorf("--%s has the wrong number of values for %s", f.Key, english.Plural(count, "table", "")),
					`give each of --column, --match, --where, --scope-column, --id-column and --protect once, or once for each --table; `+
						`write a ; in a value as \;`)
			}
			if err := f.Set(values[min(i, len(values)-1)]); err != nil {
				return nil, fmt.Errorf("--%s: %w", f.Key, err)
			}
		}
	}
	return tables, nil
}
