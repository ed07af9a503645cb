package catalog

import (
	"context"
	"fmt"
	"iter"
	"regexp"
	"strings"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/table"
)

// Postgres gives a string literal its value when it parses a statement, and a
// prepared statement keeps that value. This file refuses the literals of a --where
// that never stay right. Package lookup deals with those that DDL can change.

var (
	// lexeme matches a string literal, or a part of SQL in which a quote does not start one.
	lexeme = regexp.MustCompile(strings.Join([]string{
		`(?P<literal>[eE]` + continued(`'(?:[^'\\]|\\(?s:.)|'')*'`) + `|(?:[uU]&)?` + continued(`'(?:[^']|'')*'`) + `(?:\s*(?i:UESCAPE)\s*'.')?)`,
		`(?P<dollars>\$(?:[\pL_][\pL\d_]*)?\$)`,
		`--.*`, `/\*(?s:.*?)\*/`, `"[^"]*"`, `[\pL_][\pL\d_$]*`,
	}, "|"))
	// movingTime matches the words that a date or time reads as the moment of parsing.
	movingTime = regexp.MustCompile(`(?i)(^|[^a-z])(now|today|tomorrow|yesterday)($|[^a-z])`)
)

// continued extends the pattern of a quoted string to those that follow it on later
// lines, which SQL joins to it.
func continued(quoted string) string { return quoted + `(?:(?:\s|--.*)*\n\s*` + quoted + `)*` }

// literals yields where each string literal of some valid SQL starts and ends.
func literals(sql string) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		for at := 0; ; {
			match := lexeme.FindStringSubmatchIndex(sql[at:])
			if match == nil {
				return
			}
			start, end := at+match[0], at+match[1]
			quoted, dollars := match[2*lexeme.SubexpIndex("literal")] >= 0, match[2*lexeme.SubexpIndex("dollars")] >= 0
			if dollars {
				_, rest, _ := strings.Cut(sql[end:], sql[start:end])
				end = len(sql) - len(rest)
			}
			if (quoted || dollars) && !yield(start, end) {
				return
			}
			at = end
		}
	}
}

// checkLiterals refuses a condition with a date or time such as 'now'. Postgres says what
// each literal spells. It is a time if the condition stops parsing once that word is spoilt.
func checkLiterals(ctx context.Context, db *primary.DB, t table.Table, c condition) error {
	where := c.sql
	for start, end := range literals(where) {
		var text string
		if err := db.Control().QueryRow(ctx, "SELECT ("+where[start:end]+")::text").Scan(&text); err != nil {
			return fmt.Errorf("read a literal of %s: %w", c.flag, err)
		}
		text = strings.ReplaceAll(text, `\`, "") // arrays and ranges may escape any letter
		if !movingTime.MatchString(text) {
			continue
		}
		spoilt := "'" + strings.ReplaceAll(movingTime.ReplaceAllString(text, "${1}never${3}"), "'", "''") + "'"
		err := parse(ctx, db, fmt.Sprintf("SELECT FROM %s WHERE (%s %s %s\n)", t.SQL(), where[:start], spoilt, where[end:]))
		if primary.Code(err) == primary.InvalidDatetime {
			return cure.With(fmt.Errorf("%s has the time %s, which Postgres fixes when it prepares the query", c.flag, where[start:end]),
				"write now() or current_date, which are read each time")
		}
		if err != nil && primary.Code(err) == "" {
			return fmt.Errorf("try a literal of %s: %w", c.flag, err)
		}
	}
	return nil
}

// parse has Postgres parse a statement, and neither plan nor run it.
func parse(ctx context.Context, db *primary.DB, sql string) error {
	conn, err := db.Control().Acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Release()
	_, err = conn.Conn().PgConn().Prepare(ctx, "", sql, nil)
	return err
}
