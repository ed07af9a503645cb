package wire

import "github.com/vacancy/vacancy/pkg/cure"

// StaleReason says why a node's filter may not answer.
type StaleReason string

// The reasons a node gives.
const (
	Loading       StaleReason = "loading"            // it holds no filter yet
	Lagging       StaleReason = "lagging"            // its last proof is older than the bound
	ChainBroken   StaleReason = "chain_broken"       // it may have missed a message
	SourceChanged StaleReason = "source_changed"     // probes name another source than its filter
	Damaged       StaleReason = "damaged"            // the audit found a name missing
	WrongSubject  StaleReason = "wrong_subject"      // the fleet's filter is of another table or key version
	WrongSource   StaleReason = "wrong_source"       // its own database URL leads to another source than the filter's
	NotCovered    StaleReason = "not_covered"        // the filter lacks one of a namespace's columns
	TooLarge      StaleReason = "too_large"          // the filter does not fit in its memory
	Unavailable   StaleReason = "filter_unavailable" // the shared filter cannot be read
)

const rebuildFollows = "wait for the rebuild, which starts by itself"

var staleFaults = map[StaleReason]cure.Fault{
	Loading: {Cause: "the filter is loading", Cure: "wait for the node to read it"},
	Lagging: {
		Cause: "replication is further behind than the bound",
		Cure:  "if this lasts, look for a very large transaction, or a worker or node that is short of CPU",
	},
	ChainBroken:   {Cause: "the filter may have missed a message", Cure: rebuildFollows},
	SourceChanged: {Cause: "the server, table or publication has changed since this filter's scan", Cure: rebuildFollows},
	Damaged:       {Cause: "the audit found a stored name missing from the filter", Cure: rebuildFollows},
	WrongSubject: {
		Cause: "the fleet's filter is not what this node is set up for",
		Cure:  "give both the same settings and release, or different --name values",
	},
	WrongSource: {
		Cause: "the filter is not of the server and table that this node's --database-url leads to now",
		Cure:  "if this lasts, give it the workers' database, or another --name",
	},
	NotCovered:  {Cause: "the filter lacks a column", Cure: rebuildFollows},
	TooLarge:    {Cause: "the filter does not fit in the node's memory", Cure: "give the node more"},
	Unavailable: {Cause: "the filter in Redis cannot be read", Cure: "check that Redis is running and near, and --redis-timeout"},
}

// Fault puts a reason into words. evidence may be empty.
func (r StaleReason) Fault(evidence string) cure.Fault {
	fault := staleFaults[r]
	fault.Evidence = evidence
	return fault
}

// WrongSubjectFault is the fault that goes with WrongSubject.
func WrongSubjectFault(fleet, own string) cure.Fault {
	return WrongSubject.Fault("it describes " + fleet + ", but this node is set up for " + own)
}
