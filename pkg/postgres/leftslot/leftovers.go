package leftslot

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/vacancy/vacancy/pkg/postgres/slot"
	"github.com/vacancy/vacancy/pkg/wait"
)

// settling is how long a worker may be between two sessions, or starting.
const settling = 2 * time.Second

// lookForLeftovers returns the deployments that had no worker at two looks.
func (f *Finder) lookForLeftovers(ctx context.Context) ([]slot.Leftover, error) {
	first, err := slot.Leftovers(ctx, f.db)
	first = slices.DeleteFunc(first, func(l slot.Leftover) bool { return l.Name == f.db.Name() && !f.Unstreamed })
	if len(first) == 0 {
		return nil, err
	}
	wait.Sleep(ctx, settling)
	second, err := slot.Leftovers(ctx, f.db)
	return slices.DeleteFunc(second, func(l slot.Leftover) bool { return !slices.Contains(first, l) }), err
}

func (f *Finder) followLeftovers(ctx context.Context, log *slog.Logger) {
	for pause := time.Duration(0); wait.Sleep(ctx, pause); {
		found, err := f.lookForLeftovers(ctx)
		switch {
		case err != nil:
			log.Debug("could not look for what other deployments have left", "error", err)
			pause = slowestRetry
			continue
		case len(found) > 0:
			pause = patience
		default:
			pause = seldom
		}
		f.leftovers.Store(&found)
	}
}
