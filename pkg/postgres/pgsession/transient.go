package pgsession

import (
	"errors"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// SQLSTATEs, and their classes.
const (
	connectionLost     = "08"
	protocolViolation  = "08P01" // which is how PgBouncer refuses a setting
	outOfResources     = "53"
	tooManyConnections = "53300"
	lockNotAvailable   = "55P03"
	stoppedOrTimedOut  = "57"
)

// Refused reports whether a server answered with an error that trying again will not
// mend. It is false if no server answered, or if it is only stopping, busy or locked.
func Refused(err error) bool {
	answer, answered := errors.AsType[*pgconn.PgError](err)
	if !answered {
		return false
	}
	_, connecting := errors.AsType[*pgconn.ConnectError](err)
	switch code := answer.Code; {
	case code == protocolViolation:
		return true
	case code == tooManyConnections, code == lockNotAvailable, connecting && strings.HasPrefix(code, outOfResources):
		return false
	default:
		return !strings.HasPrefix(code, connectionLost) && !strings.HasPrefix(code, stoppedOrTimedOut)
	}
}
