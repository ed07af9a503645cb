package standby

// unknownTimeline stands for a timeline that a server did not give. Postgres counts them from 1.
const unknownTimeline = 0

// timelines holds all that a server can say about the timeline that it is on.
type timelines struct {
	// writing is the timeline of the WAL that a primary writes. A standby has none.
	writing uint32
	// streaming is the one that a standby's WAL receiver is streaming, and all that the standby has replayed is in that
	// timeline's history. A receiver that is not streaming gives none: the standby may have gone on, from an archive, to another.
	streaming uint32
	// seesReceiver is set if the role has pg_read_all_stats. Without it, streaming is hidden.
	seesReceiver bool
}

func (t timelines) inRecovery() bool { return t.writing == unknownTimeline }

// hidden reports whether the server is a standby whose timeline the role may not read.
func (t timelines) hidden() bool { return t.inRecovery() && !t.seesReceiver }

// current returns the server's timeline, or unknownTimeline. The one in a standby's pg_control would not do: it can be minutes late.
func (t timelines) current() uint32 {
	if t.inRecovery() {
		return t.streaming
	}
	return t.writing
}
