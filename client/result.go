package client

import "time"

// Result is the answer about one name.
type Result struct {
	Name       string // as it was asked
	Normalized string // as it would be stored
	Available  bool
	Status     Status
	Source     Source
	// Reason is why that source answered, such as "absent" or "stale", or the
	// rule that the name breaks, such as "too_long".
	Reason string
	// Detail puts a broken rule into words.
	Detail string
	// Staleness is how old the answer's knowledge may be.
	Staleness time.Duration
	// Resembles is the stored name that a Lookalike imitates.
	Resembles string
}

// Status is what was found.
type Status string

// The statuses.
const (
	Available Status = "available"
	Taken     Status = "taken"
	Held      Status = "held"
	Lookalike Status = "lookalike"
	Reserved  Status = "reserved"
	Invalid   Status = "invalid"
)

// Source is who answered.
type Source string

// The sources.
const (
	FromFilter   Source = "filter"
	FromCache    Source = "cache"
	FromPostgres Source = "postgres"
	FromPolicy   Source = "policy"
)
