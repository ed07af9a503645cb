package web

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"log/slog"
	"math"
	"net"
	"net/http"
)

// SameToken compares tokens in time that depends on neither.
//
// Deprecated: Use [subtle.ConstantTimeCompare] on the tokens' digests.
func SameToken(a, b string) bool {
	sumA, sumB := sha256.Sum256([]byte(a)), sha256.Sum256([]byte(b))
	return subtle.ConstantTimeCompare(sumA[:], sumB[:]) == 1
}

// Serve serves handler with no limit on connections.
//
// Deprecated: Use [ServeAtMost].
func Serve(ctx context.Context, listener net.Listener, handler http.Handler, log *slog.Logger) error {
	return ServeAtMost(ctx, listener, math.MaxInt, handler, log)
}
