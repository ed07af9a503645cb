package scan

import (
	"context"
	"time"

	"github.com/vacancy/vacancy/pkg/postgres/primary"
)

// OpenStalling is OpenNow with a stall limit that a test can wait out.
func OpenStalling(ctx context.Context, db *primary.DB, stall time.Duration) (*Scan, error) {
	return openScan(ctx, db, "SELECT", stall)
}
