package node

import (
	"context"

	"github.com/vacancy/vacancy/pkg/names/verdict"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// verify says which of a request's hashes f lacks. It asks in batches no larger
// than a check's, and each stands on the proof that was read with it.
func verify(ctx context.Context, f Filter, q wire.VerifyRequest) (reply wire.VerifyReply) {
	maybe := make([]bool, len(q.Hashes))
	// A request with no column and no hashes still learns which scan is serving.
	for from := 0; from == 0 || from < len(maybe); from += verdict.MaxBatch {
		to := min(from+verdict.MaxBatch, len(maybe))
		reading := f.Lookup(ctx, q.Hashes[from:to], maybe[from:to])
		if !reading.Within(q.Within) || from > 0 && reading.Scan != reply.Scan {
			return wire.VerifyReply{Scan: reading.Scan}
		}
		if q.Column != (wire.ID{}) && !reading.Coverage.Has(q.Column) {
			return wire.VerifyReply{Scan: reading.Scan, Uncovered: true}
		}
		reply.Scan = reading.Scan
	}
	reply.Fresh = true
	for i := range maybe {
		if !maybe[i] {
			reply.Missing = append(reply.Missing, i)
		}
	}
	return reply
}
