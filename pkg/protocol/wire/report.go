package wire

import (
	"time"

	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/names/verdict"
)

// Reports cross NATS as CBOR under their JSON field names, and the admin API
// serves them as they are.

// The values of NodeReport.Checker.
const (
	PostgresChecker   = "postgres"
	MemoryChecker     = "memory"
	RedisChecker      = "redis"
	RedisBloomChecker = "redisbloom"
)

// NodeReport is what every node says of itself, once a second.
type NodeReport struct {
	ID          string      `json:"id"`
	Checker     string      `json:"checker"`
	Fresh       bool        `json:"fresh"`
	Reason      StaleReason `json:"reason,omitempty"`
	Detail      cure.Fault  `json:"detail,omitzero"`
	StalenessMS *int64      `json:"staleness_ms"` // nil until a first proof
	BoundMS     int64       `json:"bound_ms"`
	UptimeMS    int64       `json:"uptime_ms"`
	// Resting is set while traffic is so low that checks go to Postgres by choice. The node is
	// then Fresh for as long as its tokens come back within the bound, though they are few.
	Resting bool `json:"resting,omitempty"`
	// LagMS is how long the latest token took to come back, and WorstMS the greatest
	// staleness since the last report. Each is nil without a proof.
	LagMS    *int64    `json:"replication_lag_ms,omitempty"`
	WorstMS  *int64    `json:"worst_staleness_ms,omitempty"`
	Episodes []Episode `json:"fallbacks,omitempty"` // the latest, oldest first
	// CurrentLagMS is LagMS or, if that is longer, how long a later token has been away. It grows in a stall.
	CurrentLagMS *int64 `json:"current_lag_ms,omitempty"`

	Generation   uint64  `json:"generation"`
	Names        uint64  `json:"names"`
	Capacity     uint64  `json:"capacity"`
	Bytes        uint64  `json:"bytes"`
	Fill         float64 `json:"fill"`
	ExpectedRate float64 `json:"expected_false_positive_rate"`
	Checks       Checks  `json:"checks"`
	// OwnStatements counts what its process has sent to Postgres since it started, but for look-ups.
	OwnStatements uint64 `json:"own_statements,omitempty"`

	// Writer marks the node that holds the lease on a filter in Redis.
	Writer bool `json:"writer,omitempty"`
	Needs
	// Leaving marks the last report of a node that is shutting down.
	Leaving bool `json:"leaving,omitempty"`

	// Instance is random for each run, and tells apart processes with one ID.
	Instance uint32 `json:"instance,omitempty"`
	// MemoryBytes is the most that the process may use, if it knows.
	MemoryBytes uint64 `json:"memory_limit_bytes,omitempty"`
	// Each of these, when it is set, gives a cause and its cure.
	Failing   cure.Fault `json:"failing,omitzero"`   // checks get a 503
	Harming   cure.Fault `json:"harming,omitzero"`   // the publication makes the application's writes fail
	Unindexed cure.Fault `json:"unindexed,omitzero"` // look-ups scan a table

	Cache   *CacheReport  `json:"cache,omitempty"`   // nil unless it remembers taken names
	Lookups *LookupReport `json:"lookups,omitempty"` // nil without a look-up URL
	// Namespaces describes each by itself. Fresh is set if any is, and Failing if any is.
	Namespaces []NamespaceReport `json:"namespaces,omitempty"`
	// StaleFile says why a token file or reserved list could not be read again.
	StaleFile cure.Fault `json:"stale_file,omitzero"`
	// DirectoryBytes is the memory that its stored spellings take, and NoDirectory says why some namespace has none that is current.
	DirectoryBytes uint64     `json:"directory_bytes,omitempty"`
	NoDirectory    cure.Fault `json:"no_directory,omitzero"`
	// SlotLeft says which former primaries still have the slot, which deployments have no worker, and the cure.
	SlotLeft cure.Fault `json:"slot_left,omitzero"`
}

// Needs are the parts of a node's report that the worker acts on. The rest is for people.
type Needs struct {
	// Cursor is the oldest stream sequence that the node still needs, or 0.
	Cursor uint64 `json:"cursor,omitempty"`
	// Reading is the snapshot object it is loading.
	Reading string `json:"reading,omitempty"`
	// Refusal is set while the announced snapshot is of no use to it.
	Refusal *Refusal `json:"refusal,omitempty"`
}

// NamespaceReport is what a node says of one namespace. Its fields are as in NodeReport.
type NamespaceReport struct {
	Name    string      `json:"name"` // empty in a deployment that names none
	Fresh   bool        `json:"fresh"`
	Reason  StaleReason `json:"reason,omitempty"`
	Detail  cure.Fault  `json:"detail,omitzero"`
	Failing cure.Fault  `json:"failing,omitzero"`
}

// Episode is a time in which a node's filter could not answer. Its ends are given as
// ages, so that no two clocks need agree.
type Episode struct {
	Number     uint64      `json:"number"` // counts from 1 in each run of the node
	Reason     StaleReason `json:"reason"`
	BeganMSAgo int64       `json:"began_ms_ago"`
	EndedMSAgo *int64      `json:"ended_ms_ago"` // nil while it lasts
}

// LookupReport says which server takes a node's look-ups.
type LookupReport struct {
	// Unused is empty while the look-up URL is asked. Otherwise it is a code for why
	// not, and Detail puts that into words. While it is asked, Detail says if it leads to the primary.
	Unused string     `json:"unused,omitempty"`
	Detail cure.Fault `json:"detail,omitzero"`
	// The names that each has been asked since the node started.
	ByURL     uint64 `json:"by_lookup_url"`
	ByPrimary uint64 `json:"by_primary"`
}

// CacheReport describes a node's memory of taken names.
type CacheReport struct {
	Entries  int `json:"entries"`
	Capacity int `json:"capacity"`
	// Off says why some or all names cannot be remembered, and the cure.
	Off cure.Fault `json:"off,omitzero"`
}

// HasFilter reports whether the node keeps or reads a filter.
func (n NodeReport) HasFilter() bool { return n.Checker != PostgresChecker }

// AnswersChecks reports whether the node is more than a worker's or a writer's.
func (n NodeReport) AnswersChecks() bool { return n.Checks.ByReason != nil }

// Refusal asks the worker for a better snapshot than Object.
type Refusal struct {
	Object string `json:"object"`
	Cause  string `json:"cause"`
}

// Checks counts a node's answers since it started.
type Checks struct {
	// ByReason counts names by the reason given, with "policy" for every rule.
	ByReason       map[string]uint64 `json:"by_reason,omitempty"`
	FalsePositives uint64            `json:"false_positives"`     // "maybe", then free in Postgres
	Unanswered     uint64            `json:"unanswered"`          // names that got a 503
	TimedOut       uint64            `json:"timed_out,omitempty"` // of those, the ones that waited too long
	Audited        uint64            `json:"audited"`
	AuditMisses    uint64            `json:"audit_misses"`
	Statements     uint64            `json:"postgres_statements"` // confirming queries, each for any number of names
	// Namespaces divides the first four by namespace, if there are named ones.
	Namespaces map[string]Checks `json:"namespaces,omitempty"`
}

// FalsePositiveRate returns the share of free names of which a fresh filter said
// "maybe", if it has been asked about any.
func (c Checks) FalsePositiveRate() (rate float64, known bool) {
	return share(c.FalsePositives, c.FalsePositives+c.ByReason[string(verdict.Absent)])
}

// Avoided returns the share of look-ups that never reached Postgres, if there
// have been any. A 503 counts against it.
func (c Checks) Avoided() (avoided float64, known bool) {
	lookups := c.Unanswered
	for reason, count := range c.ByReason {
		if reason != string(verdict.Refused) {
			lookups += count
		}
	}
	of := func(reason verdict.Reason) uint64 { return c.ByReason[string(reason)] }
	return share(of(verdict.Absent)+of(verdict.Unproven)+of(verdict.Remembered), lookups)
}

func share(part, whole uint64) (float64, bool) {
	return float64(part) / float64(max(whole, 1)), whole > 0
}

// WorkerReport is what every worker says of itself, once a second and
// whenever it announces a snapshot.
type WorkerReport struct {
	ID       string `json:"id"`
	Active   bool   `json:"active"`
	Instance uint32 `json:"instance,omitempty"` // as in NodeReport
	// Problem says what stops the worker or the probes, and the cure.
	Problem  cure.Fault `json:"problem,omitzero"`
	Warning  cure.Fault `json:"warning,omitzero"`
	Uncapped bool       `json:"slot_uncapped,omitempty"` // the slot can keep any amount of WAL, and no one has accepted that
	// Slot is the kind of slot that it holds, or would.
	Slot             SlotKind `json:"slot,omitempty"`
	RetainedWALBytes int64    `json:"retained_wal_bytes"`
	// BehindBytes is the WAL past the slot's confirmed position.
	BehindBytes *int64        `json:"behind_bytes,omitempty"`
	Snapshot    *Announcement `json:"snapshot,omitempty"`
	Rebuilding  *Rebuild      `json:"rebuilding,omitempty"`
	Rebuilds    []Rebuild     `json:"rebuilds,omitempty"` // the latest to end, oldest first
	// Catalogs is the digest of them that it has just read, if any.
	Catalogs ID `json:"-" cbor:"catalogs,omitzero"`
	// BackoffMS is how much longer a needed rebuild is held back.
	BackoffMS int64 `json:"backoff_ms,omitempty"`

	// Counts since the worker started.
	Scans       uint64 `json:"scans"`
	FailedScans uint64 `json:"failed_scans"`
	Checkpoints uint64 `json:"checkpoints"`
	Carries     uint64 `json:"carries"` // filters carried over a restart or failover, with no scan
	Probes      uint64 `json:"probes"`
	Published   uint64 `json:"published_names"`
	// AnyKeys are keys published with "any" for a name or scope that an update left out.
	AnyKeys  uint64 `json:"any_keys"`
	Restarts uint64 `json:"stream_restarts"` // slots given up because the stream could not go on
}

// SlotKind says whether a slot outlives its worker.
type SlotKind string

// The kinds.
const (
	TemporarySlot SlotKind = "temporary"
	PermanentSlot SlotKind = "permanent"
)

// Phase is a step of a rebuild.
type Phase string

// The phases, in order.
const (
	Waiting  Phase = "waiting" // for open transactions to end
	Counting Phase = "counting"
	Scanning Phase = "scanning"
	Storing  Phase = "storing"
	Done     Phase = "done"
	Failed   Phase = "failed"
)

// Rebuild is the state of one scan of the table.
type Rebuild struct {
	Generation uint64     `json:"generation"`
	Cause      string     `json:"cause"`
	Phase      Phase      `json:"phase"`
	Blocker    string     `json:"blocker,omitempty"`
	Rows       uint64     `json:"rows"`
	Total      uint64     `json:"total"`
	Started    time.Time  `json:"started"` // by the worker's clock, for display only
	ElapsedMS  int64      `json:"elapsed_ms"`
	Error      cure.Fault `json:"error,omitzero"`
}

// RebuildRequest asks for a scan. Zero fields keep their present values.
type RebuildRequest struct {
	Capacity uint64  `json:"capacity,omitempty"`
	Rate     float64 `json:"false_positive_rate,omitempty"`
}

// RebuildTries is how many scans may fail before a request is given up.
const RebuildTries = 3

// RebuildTicket promises that Generation, and any later one, comes from a scan
// begun after the request. It is void if another worker takes over.
type RebuildTicket struct {
	Worker     string `json:"worker"`
	Generation uint64 `json:"generation"`
	Refused    string `json:"refused,omitempty"`
}

// VerifyRequest asks a node which of some stored names its filter lacks.
type VerifyRequest struct {
	Hashes []bloom.Hash `cbor:"1,keyasint"`
	// Within is how long ago, at least, the names were seen in the table.
	Within time.Duration `cbor:"2,keyasint"`
	// Column is the source id of the keyed column that the hashes are of.
	Column ID `cbor:"3,keyasint,omitzero"`
}

// VerifyReply answers a VerifyRequest. Missing means nothing unless Fresh: the
// filter has a proof from after the names were seen.
type VerifyReply struct {
	Fresh   bool  `cbor:"1,keyasint"`
	Scan    ID    `cbor:"2,keyasint"`
	Missing []int `cbor:"3,keyasint,omitempty"` // indexes into Hashes
	// Uncovered means that the proof was late enough, but the filter lacks the keys that were asked about.
	Uncovered bool `cbor:"4,keyasint,omitempty"`
}
