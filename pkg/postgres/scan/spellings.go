package scan

import (
	"context"
	"time"

	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/table"
	"github.com/vacancy/vacancy/pkg/protocol/directory"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// lockPatience is how long a scan for spellings waits for a locked table.
const lockPatience = 2 * time.Second

// Spellings reads a namespace's names into a new directory, as they are now. It stops if fits refuses the directory's size.
func Spellings(ctx context.Context, db *primary.DB, n *table.Namespace, fits func(bytes uint64) error) (*directory.Directory, error) {
	rows, err := OpenNow(ctx, db, 0)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	if err := rows.LimitLockWaits(lockPatience); err != nil {
		return nil, err
	}
	for _, t := range n.Tables {
		c := t.Keyed()
		c.Spelled = true
		if t.Scope != nil && t.Scope.Deterministic {
			c.Scope = t.Scope.Name
		}
		rows.columns = append(rows.columns, c)
	}
	d := new(directory.Directory)
	return d, rows.Hashes(func(_ []bloom.Hash, spellings wire.Keys) error {
		d.Add(spellings)
		return fits(d.Bytes())
	})
}
