package catalog

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/table"
)

// A plain timestamp or date does not say which zone it is in. Postgres takes it to be in the session's,
// and most applications store UTC. Unless those are the same, a --where must say which it means.

var (
	clocks = []string{
		"now", "current_timestamp", "current_date", "localtimestamp", "clock_timestamp", "statement_timestamp", "transaction_timestamp",
	}
	word = regexp.MustCompile(`^[\pL_][\pL\d_$]*$`)
)

// comparisons splits valid SQL at each AND and OR, and returns the names and keywords of each part as Postgres folds them.
func comparisons(sql string) [][]string {
	for start, end := range literals(sql) {
		sql = sql[:start] + strings.Repeat(" ", end-start) + sql[end:]
	}
	parts, inBetween := [][]string{nil}, false
	for _, token := range lexeme.FindAllString(sql, -1) {
		if strings.HasPrefix(token, "--") || strings.HasPrefix(token, "/*") {
			continue
		}
		if word.MatchString(token) {
			token = strings.ToLower(token)
		}
		if token == "or" || token == "and" && !inBetween {
			parts = append(parts, nil)
			continue
		}
		inBetween = token == "between" || inBetween && token != "and"
		parts[len(parts)-1] = append(parts[len(parts)-1], strings.Trim(token, `"`))
	}
	return parts
}

// namesZone reports whether a comparison has AT TIME ZONE, or the function that it stands for.
func namesZone(words []string) bool {
	return slices.Contains(words, "timezone") || strings.Contains(" "+strings.Join(words, " ")+" ", " at time zone ")
}

// checkZone refuses, outside UTC, a condition that compares a column with no zone to the clock, or to a column
// with one. In UTC it marks the table, so that each look-up makes sure of its own session's zone.
func checkZone(ctx context.Context, db *primary.DB, t *table.Table, c condition) error {
	parts := slices.DeleteFunc(comparisons(c.sql), namesZone)
	words := slices.Concat(parts...)
	if len(words) == 0 {
		return nil
	}
	var plain, zoned []string
	var zone string
	var inUTC bool
	// A condition may read other tables than its own. A domain is printed as its base type is.
	err := db.Control().QueryRow(ctx, `
		SELECT array_agg(attname) FILTER (WHERE typoutput IN ('timestamp_out'::regproc, 'date_out'::regproc)),
		       array_agg(attname) FILTER (WHERE typoutput = 'timestamptz_out'::regproc), current_setting('TimeZone'), `+table.InUTCSQL+`
		FROM pg_catalog.pg_class c JOIN pg_catalog.pg_attribute ON attrelid = c.oid JOIN pg_catalog.pg_type y ON y.oid = atttypid
		WHERE (c.oid = $1 OR c.relname = ANY ($2::name[])) AND attname = ANY ($2::name[])`, t.OID, words).Scan(&plain, &zoned, &zone, &inUTC)
	if err != nil {
		return fmt.Errorf("read the types in %s: %w", c.flag, err)
	}
	zoned = append(zoned, clocks...)
	for _, part := range parts {
		at := slices.IndexFunc(part, func(w string) bool { return slices.Contains(plain, w) })
		if at < 0 || !slices.ContainsFunc(part, func(w string) bool { return slices.Contains(zoned, w) }) {
			continue
		}
		if !inUTC {
			return cure.With(fmt.Errorf("%s is ambiguous, since %s has no time zone and this session's is %s", c.flag, table.Quote(part[at]), zone),
				"if it holds UTC, compare it with (now() AT TIME ZONE 'UTC'); if local time, with (now() AT TIME ZONE '%s')", zone)
		}
		t.NeedsUTC = true
	}
	return nil
}
