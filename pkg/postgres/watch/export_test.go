package watch

import (
	"context"

	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// Digest reads the catalogs now.
func (w *Watch) Digest(ctx context.Context) (wire.ID, error) { return w.digest(ctx, 0) }
