package pgurl

import (
	"errors"
	"reflect"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"
)

// Demand is a connection string's target_session_attrs. pgx applies it once, to choose a host. Vacancy applies it again,
// because a standby can be promoted under an open connection, and a pooler can move to another server.
type Demand string

// The demands.
const (
	wantAny       Demand = "any"
	wantPrimary   Demand = "primary"
	wantStandby   Demand = "standby"
	PreferStandby Demand = "prefer-standby"
	wantReadOnly  Demand = "read-only"
	wantReadWrite Demand = "read-write"
)

// demandOf tells the demand from the function that pgx chose for it, which is all that pgx keeps of it.
func demandOf(chosen pgconn.ValidateConnectFunc) Demand {
	for d, validate := range map[Demand]pgconn.ValidateConnectFunc{
		wantPrimary:   pgconn.ValidateConnectTargetSessionAttrsPrimary,
		wantStandby:   pgconn.ValidateConnectTargetSessionAttrsStandby,
		PreferStandby: pgconn.ValidateConnectTargetSessionAttrsPreferStandby,
		wantReadOnly:  pgconn.ValidateConnectTargetSessionAttrsReadOnly,
		wantReadWrite: pgconn.ValidateConnectTargetSessionAttrsReadWrite,
	} {
		if reflect.ValueOf(validate).Pointer() == reflect.ValueOf(chosen).Pointer() {
			return d
		}
	}
	return wantAny
}

// Accepts reports whether a server meets the demand.
func (d Demand) Accepts(inRecovery, readOnlyByDefault bool) bool {
	readOnly := inRecovery || readOnlyByDefault
	switch d {
	case wantPrimary:
		return !inRecovery
	case wantStandby, PreferStandby:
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

// RefusedByDemand reports whether a failed attempt to connect passed over a host for its target_session_attrs.
func RefusedByDemand(err error) bool {
	refusals := []error{
		pgconn.ErrPrimaryConnection, pgconn.ErrStandbyConnection, pgconn.ErrReadOnlyConnection, pgconn.ErrReadWriteConnection,
	}
	return slices.ContainsFunc(refusals, func(refusal error) bool { return errors.Is(err, refusal) })
}
