package wire

import (
	"crypto/sha256"
	"fmt"
)

// Three identities keep data from being used where it does not belong: the server, the state of each
// keyed column, and the cache id of each namespace. All others are made of those.

// Server is one run of the server behind a database, together with the version of the filter's keys.
type Server struct {
	Cluster  int64 // the system identifier
	Database string
	Key      string
	Started  string
}

// ID digests all of s. A chain never spans two servers.
func (s Server) ID() ID { return Digest(s.Subject(), s.Started) }

// Subject spells out s, less its start time. A node loads only a snapshot of its own subject.
func (s Server) Subject() string {
	return fmt.Sprintf("database %q of cluster %d, key %s", s.Database, s.Cluster, s.Key)
}

// Source returns the source id of a column that has this state on s.
func (s Server) Source(state ID) ID { return Digest(s.ID().String(), state.String()) }

// Digest returns an id for some parts, in their order.
func Digest(parts ...string) ID {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return ID(sum[:])
}
