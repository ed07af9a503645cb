package standby

import (
	"errors"
	"reflect"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"
)

// demand is the look-up URL's target_session_attrs. pgx applies it once, to choose a host. It is applied again to every
// transaction, because a standby can be promoted under an open connection, and a pooler can move to another server.
type demand string

const (
	wantAny       demand = "any"
	wantPrimary   demand = "primary"
	wantStandby   demand = "standby"
	preferStandby demand = "prefer-standby"
	wantReadOnly  demand = "read-only"
	wantReadWrite demand = "read-write"
)

// demandOf tells the demand from the function that pgx chose for it, which is all that pgx keeps of it.
func demandOf(chosen pgconn.ValidateConnectFunc) demand {
	for d, validate := range map[demand]pgconn.ValidateConnectFunc{
		wantPrimary:   pgconn.ValidateConnectTargetSessionAttrsPrimary,
		wantStandby:   pgconn.ValidateConnectTargetSessionAttrsStandby,
		preferStandby: pgconn.ValidateConnectTargetSessionAttrsPreferStandby,
		wantReadOnly:  pgconn.ValidateConnectTargetSessionAttrsReadOnly,
		wantReadWrite: pgconn.ValidateConnectTargetSessionAttrsReadWrite,
	} {
		if reflect.ValueOf(validate).Pointer() == reflect.ValueOf(chosen).Pointer() {
			return d
		}
	}
	return wantAny
}

// accepts reports whether a server meets the demand.
func (d demand) accepts(inRecovery, readOnlyByDefault bool) bool {
	readOnly := inRecovery || readOnlyByDefault
	switch d {
	case wantPrimary:
		return !inRecovery
	case wantStandby, preferStandby:
		// The primary answers when no standby will, as prefer-standby asks. By refusing it here, that shows in status,
		// and the search for a standby goes on.
		return inRecovery
	case wantReadOnly:
		return readOnly
	case wantReadWrite:
		return !readOnly
	}
	return true
}

// refusedByDemand reports whether a failed attempt to connect passed over a host for its target_session_attrs.
func refusedByDemand(err error) bool {
	refusals := []error{
		pgconn.ErrPrimaryConnection, pgconn.ErrStandbyConnection, pgconn.ErrReadOnlyConnection, pgconn.ErrReadWriteConnection,
	}
	return slices.ContainsFunc(refusals, func(refusal error) bool { return errors.Is(err, refusal) })
}
