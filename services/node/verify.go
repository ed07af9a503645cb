package node

import (
	"context"

	"github.com/vacancy/vacancy/pkg/verdict"
	"github.com/vacancy/vacancy/pkg/wire"
)

// verify says which of a request's hashes f lacks. It asks in batches no larger
// than a check's, and each stands on the proof that was read with it.
func verify(ctx context.Context, f Filter, q wire.VerifyRequest) (reply wire.VerifyReply) {
	maybe := make([]bool, len(q.Hashes))
	// An empty request still learns which scan is serving.
	for from := 0; from == 0 || from < len(maybe); from += verdict.MaxBatch {
		to := min(from+verdict.MaxBatch, len(maybe))
		reading := f.Lookup(ctx, q.Hashes[from:to], maybe[from:to])
		covered := reading.Coverage.Has(q.Column) || reading.Coverage == nil && q.Column == wire.ID{}
		if !reading.Within(q.Within) || !covered && len(maybe) > 0 || from > 0 && reading.Scan != reply.Scan {
			return wire.VerifyReply{Scan: reading.Scan}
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
