package standby

import (
	"cmp"
	"errors"
)

// Reason says why the server at the look-up URL may not answer.
type Reason string

// The reasons, which status and the metrics show as they are written here.
const (
	Starting     Reason = "starting"        // it has yet to be compared with the primary
	Failing      Reason = "failing"         // it, or the primary's position, cannot be read
	Lagging      Reason = "lagging"         // it is further behind than the bound
	NotStreaming Reason = "not_streaming"   // it is a standby whose timeline cannot be known just now
	NeedsGrant   Reason = "needs_grant"     // it is a standby whose timeline the role may not read
	Unwanted     Reason = "unwanted_server" // the URL's target_session_attrs rules it out
	WrongServer  Reason = "wrong_server"    // it is not the primary, nor a standby on the primary's timeline
	Forked       Reason = "forked"          // it has WAL that the primary has not written
)

// Error explains r, with its cure.
func (r Reason) Error() string {
	switch r {
	case Lagging:
		return "the standby is further behind than the bound"
	case NotStreaming:
		return "the standby is not streaming, so its timeline is unknown: check its primary_conninfo and its log"
	case NeedsGrant:
		return "the standby is not used, since its role may not read which timeline it follows"
	case Unwanted:
		return "it leads to no server of the kind that its target_session_attrs asks for"
	case WrongServer:
		return "it leads to neither the primary's database nor a standby on its timeline: mend --lookup-url"
	case Forked:
		return "it has WAL that the primary never wrote: mend --lookup-url, and restart"
	}
	return "it has yet to be compared with the primary"
}

// ReasonFor returns the reason behind a Server's Problem.
func ReasonFor(problem error) Reason {
	reason, _ := errors.AsType[Reason](problem)
	return cmp.Or(reason, Failing)
}
