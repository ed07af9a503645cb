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
	// recorded is the one in pg_control, which on a standby can be minutes late.
	recorded uint32
	// seesReceiver is set if the role has pg_read_all_stats. Without it, streaming is hidden.
	seesReceiver bool
}

func (t timelines) inRecovery() bool { return t.writing == unknownTimeline }

// mayBeLate reports whether current has only pg_control to go by.
func (t timelines) mayBeLate() bool { return t.inRecovery() && !t.seesReceiver }

// current returns the server's timeline, or unknownTimeline.
func (t timelines) current() uint32 {
	switch {
	case !t.inRecovery():
		return t.writing
	case t.seesReceiver:
		// Even if it is unknown: by pg_control, a standby that strayed and then lost its receiver would pass.
		return t.streaming
	}
	return t.recorded
}
