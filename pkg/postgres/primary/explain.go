package primary

import (
	"errors"
	"io"
	"net"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/vacancy/vacancy/pkg/cure"
)

// ErrHungUp means that Postgres ended a stream without an error, as it does when it shuts down.
var ErrHungUp = errors.New("the server ended the stream")

// Explain gives its cause and cure to a failure that any statement or connection might meet. It returns any other error as it is.
func Explain(err error) error {
	_, network := errors.AsType[*net.OpError](err)
	_, connecting := errors.AsType[*pgconn.ConnectError](err)
	switch code := Code(err); {
	case cure.Of(err) != "":
	case strings.HasPrefix(code, "28"):
		return cure.Because(err, "Postgres refuses the login", "check the role and password in --database-url, and pg_hba.conf")
	case code == "53300":
		return cure.Because(err, "Postgres has no connection to spare", "raise max_connections, max_wal_senders or the role's connection limit")
	case code == "53100":
		return cure.Because(err, "the disk of Postgres is full", "free some space")
	case Locked(err):
		return cure.Because(err, "a table is locked", "end the transaction that has locked the table")
	case strings.HasPrefix(code, "57P"), code == "" && (network || connecting),
		errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF), errors.Is(err, ErrHungUp):
		return cure.Because(err, "Postgres is down, or has cut the connection",
			"check that Postgres is running, and that --database-url leads to the primary")
	case connecting:
		return cure.Because(err, "Postgres refuses the connection", "check --database-url; `vacancy doctor` says more")
	}
	return err
}
