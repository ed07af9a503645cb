package doctor

import (
	"bytes"
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/table"
	"github.com/vacancy/vacancy/pkg/protocol/namekey"
)

// Key has the server fold every code point by each table's rule, and
// checks that the filter key follows. That takes about a second for each rule.
func Key(ctx context.Context, db *primary.DB, s *table.Deployment) (Findings, error) {
	const character = "pg_catalog.chr(point)"
	var fs Findings
	tested := map[string]bool{}
	for _, t := range s.Tables {
		folded := t.Folded(character)
		if folded == character || tested[folded] {
			continue
		}
		tested[folded] = true
		changed, splits, err := keySplits(ctx, db, folded)
		if err != nil {
			return nil, fmt.Errorf("test the filter key against the rule of %s: %w", t, err)
		}
		fs.judge("filter key", len(splits) == 0, fmt.Sprintf("agrees with the rule of %s on every code point (the rule changes %d)", t, changed),
			Failure, fmt.Sprintf("the rule of %s joins %d characters to others that the filter key keeps apart, such as %U", t, len(splits), splits[:min(len(splits), 3)]),
			"upgrade Vacancy, whose Unicode tables may be older than the server's, or run with --checker postgres")
	}
	return fs, nil
}

func keySplits(ctx context.Context, db *primary.DB, folded string) (changed int, splits []rune, err error) {
	conn, err := db.Connect(ctx, nil)
	if err != nil {
		return 0, nil, err
	}
	defer primary.Hangup(conn.PgConn())
	// In the select list, generate_series streams instead of filling a temporary file.
	rows, _ := conn.Query(ctx, `
		SELECT point, folded FROM (
		  SELECT point, `+folded+` AS folded
		  FROM (SELECT pg_catalog.generate_series(1, 1114111) AS point) every WHERE point NOT BETWEEN 55296 AND 57343 OFFSET 0) f
		WHERE folded COLLATE pg_catalog."C" <> pg_catalog.chr(point)`)
	var point rune
	var result string
	_, err = pgx.ForEachRow(rows, []any{&point, &result}, func() error {
		changed++
		before, _ := namekey.Append(nil, string(point))
		if after, _ := namekey.Append(nil, result); !bytes.Equal(before, after) {
			splits = append(splits, point)
		}
		return nil
	})
	return changed, splits, err
}
