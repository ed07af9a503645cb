package lookup

import (
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/vacancy/vacancy/pkg/postgres/table"
	"github.com/vacancy/vacancy/pkg/protocol/remember"
)

var errRetyped = errors.New("the column's type has just changed")

// byStatement divides requests into those that can share a statement.
func byStatement(batch []*request) (parts [][]*request) {
	for _, r := range batch {
		at := slices.IndexFunc(parts, func(part []*request) bool { return part[0].Namespace == r.Namespace && part[0].Spelled == r.Spelled })
		if at < 0 {
			at, parts = len(parts), append(parts, nil)
		}
		parts[at] = append(parts[at], r)
	}
	return parts
}

// queueStatement adds the statement for those of one namespace's requests that are
// still wanted, if any are. Reading its result fills in their answers.
func queueStatement(batch *pgx.Batch, all *table.Deployment, requests []*request) error {
	s := all.Namespace(requests[0].Namespace)
	if s == nil {
		return fmt.Errorf("there is no namespace %q", requests[0].Namespace)
	}
	if err := s.Unusable(); err != nil {
		return err
	}
	size := 0
	for _, r := range requests {
		// Postgres would quote a key of the wrong type in its error, and so in logs.
		if r.KeyKind != s.KeyKind() {
			return errRetyped
		}
		size += len(r.Names)
	}
	names, holders := make([]string, 0, size), make([]Holder, size)
	var scopes, ids []string
	var askOwn, own []bool
	var asking []*request
	if s.Excludes() {
		own = make([]bool, size)
	}
	for _, r := range requests {
		if !r.wanted() {
			continue
		}
		from := len(names)
		names, asking = append(names, r.Names...), append(asking, r)
		r.answer = Answer{Holders: holders[from:len(names):len(names)], CacheID: s.CacheID}
		if s.Scoped() {
			scopes = append(scopes, slices.Repeat([]string{r.Scope}, len(r.Names))...)
		}
		if s.Excludes() {
			ids = append(ids, slices.Repeat([]string{r.Exclude}, len(r.Names))...)
			askOwn = append(askOwn, slices.Repeat([]bool{r.Own}, len(r.Names))...)
			if r.Own {
				r.answer.Own = own[from:len(names):len(names)]
			}
		}
	}
	if len(names) == 0 {
		return nil
	}
	args := s.ConfirmArgs(table.Asked{Names: names, Scopes: scopes, IDs: ids, Own: askOwn})
	if requests[0].Spelled {
		batch.Queue(s.StoredSQL(), args...).Query(readStored(asking))
	} else {
		batch.Queue(s.ConfirmSQL(), args...).Query(readHolders(holders[:len(names)], own, s.Remembers()))
	}
	return nil
}

// readStored reads the result of StoredSQL into the answers of the requests whose names it was given, in order.
func readStored(asking []*request) func(pgx.Rows) error {
	return func(rows pgx.Rows) error {
		var position int
		var row Stored
		_, err := pgx.ForEachRow(rows, []any{&position, &row.Name, &row.Protected, &row.Repeat}, func() error {
			if position == 0 {
				return table.ErrVoid
			}
			rest, index := asking, max(position, -position)-1
			for index >= len(rest[0].Names) {
				rest, index = rest[1:], index-len(rest[0].Names)
			}
			row.Index, row.Held = index, position < 0
			rest[0].answer.Stored = append(rest[0].answer.Stored, row)
			return nil
		})
		return err
	}
}

// readHolders reads the result of ConfirmSQL. holders has one for each name.
func readHolders(holders []Holder, own []bool, withIdentity bool) func(pgx.Rows) error {
	return func(rows pgx.Rows) error {
		var position, xmin int64
		var identity pgtype.DriverBytes
		columns := []any{&position}
		if withIdentity {
			columns = append(columns, &identity, &xmin)
		}
		_, err := pgx.ForEachRow(rows, columns, func() error {
			if position == 0 {
				return table.ErrVoid
			}
			if position < 0 {
				holders[-position-1].Held = true
				return nil
			}
			if beyond := int(position) - len(holders); beyond > 0 {
				own[beyond-1] = true
				return nil
			}
			h := &holders[position-1]
			h.Taken = true
			if xmin != 0 {
				h.Bucket, h.Xmin = remember.Bucket(identity), uint64(xmin)
			}
			return nil
		})
		return err
	}
}
