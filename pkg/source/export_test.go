package source

import (
	"context"
	"time"
)

var OfTheRowAlone = ofTheRowAlone

// ScanStalling is ScanNow with a stall limit that a test can wait out.
func (db *DB) ScanStalling(ctx context.Context, s *Source, stall time.Duration) (*Scan, error) {
	return db.openScan(ctx, s, "SELECT", stall)
}
