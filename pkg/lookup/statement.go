package lookup

import (
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/vacancy/vacancy/internal/protocol/remember"
	"github.com/vacancy/vacancy/pkg/source"
)

// byNamespace divides requests into those that can share a statement.
func byNamespace(batch []*request) (parts [][]*request) {
	for _, r := range batch {
		at := slices.IndexFunc(parts, func(part []*request) bool { return part[0].Namespace == r.Namespace })
		if at < 0 {
			at, parts = len(parts), append(parts, nil)
		}
		parts[at] = append(parts[at], r)
	}
	return parts
}

// queueStatement adds the statement for those of one namespace's requests that are
// still wanted, if any are. Reading its result fills in their answers.
func queueStatement(batch *pgx.Batch, all *source.Source, requests []*request) error {
	s := all.Namespace(requests[0].Namespace)
	if s == nil {
		return fmt.Errorf("there is no namespace %q", requests[0].Namespace)
	}
	if err := s.Unusable(); err != nil {
		return err
	}
	size := 0
	for _, r := range requests {
		size += len(r.Names)
	}
	names, holders := make([]string, 0, size), make([]Holder, size)
	var scopes, ids []string
	var askOwn, own []bool
	if s.Excludes() {
		own = make([]bool, size)
	}
	for _, r := range requests {
		if !r.wanted() {
			continue
		}
		from := len(names)
		names = append(names, r.Names...)
		r.answer = Answer{Holders: holders[from:len(names):len(names)], CacheID: s.CacheID()}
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
	batch.Queue(s.ConfirmSQL(), s.ConfirmArgsOwning(names, scopes, ids, askOwn)...).Query(func(rows pgx.Rows) error {
		var position, xmin int64
		var identity pgtype.DriverBytes
		columns := []any{&position}
		if s.Remembers() {
			columns = append(columns, &identity, &xmin)
		}
		_, err := pgx.ForEachRow(rows, columns, func() error {
			if position == 0 {
				return source.ErrAppeared
			}
			if position < 0 {
				holders[-position-1].Held = true
				return nil
			}
			if beyond := int(position) - len(names); beyond > 0 {
				own[beyond-1] = true
				return nil
			}
			h := &holders[position-1]
			if h.Taken = true; xmin != 0 {
				h.Bucket, h.Xmin = remember.Bucket(identity), uint64(xmin)
			}
			return nil
		})
		return err
	})
	return nil
}
