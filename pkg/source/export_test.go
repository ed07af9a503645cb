package source

import (
	"context"
	"time"

	"github.com/vacancy/vacancy/pkg/wire"
)

var OfTheRowAlone = ofTheRowAlone

// ScanStalling is ScanNow with a stall limit that a test can wait out.
func (db *DB) ScanStalling(ctx context.Context, stall time.Duration) (*Scan, error) {
	return db.openScan(ctx, "SELECT", stall)
}

// Digest reads the catalogs now.
func (w *Watch) Digest(ctx context.Context) (wire.ID, error) { return w.digest(ctx, 0) }
