package primary

import (
	"errors"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/vacancy/vacancy/pkg/postgres/table"
)

// SQLSTATEs that change what Vacancy says.
const (
	InsufficientPrivilege = "42501"
	InvalidDatetime       = "22007"
	InvalidParameter      = "22023"
	LockNotAvailable      = "55P03"
	ObjectInUse           = "55006"
	DuplicateObject       = "42710"
	QueryCanceled         = "57014"
	protocolViolation     = "08P01"
	undefinedObject       = "42704"
)

// Code returns err's SQLSTATE, or "".
func Code(err error) string {
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		return pgErr.Code
	}
	return ""
}

// Locked reports whether a statement gave up waiting for a lock.
func Locked(err error) bool { return Code(err) == LockNotAvailable }

// Outdated reports whether a look-up failed because its tables are not as they were described.
func Outdated(err error) bool {
	code := Code(err)
	return errors.Is(err, table.ErrVoid) || strings.HasPrefix(code, "42") || strings.HasPrefix(code, "3F")
}
