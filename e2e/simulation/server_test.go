package simulation

import "slices"

// upheaval is how the server came to start a new run.
type upheaval int

const (
	restarted upheaval = iota
	failedOver
	restored
	upheavals // how many kinds there are
)

// copyDatabase takes an image: a standby as of one moment, or a backup. The WAL only grows, so
// the two can share what it holds so far.
func (w *world) copyDatabase() {
	image := w.db
	image.wal, image.rows, image.committing = slices.Clip(w.db.wal), slices.Clone(w.db.rows), slices.Clone(w.db.committing)
	w.images = append(w.images, image)
}

// startRun starts the server. Recovery shows every commit that is in the WAL.
func (w *world) startRun(after upheaval) {
	w.db.run, w.db.holder, w.db.lastXID, w.upheaval = w.newID(), nil, w.db.durableXID, after
	for len(w.db.committing) > 0 {
		w.db.committing[0].until = 0
		w.finishCommit()
	}
}

// rewindSlot moves the slot back by up to so many records.
func (w *world) rewindSlot(most int) {
	w.db.confirmed = w.db.boundary(max(0, w.db.confirmed-w.IntN(most+1)))
}

// restartPostgres may move the slot back, since it is saved only now and then.
func (w *world) restartPostgres() {
	w.rewindSlot(w.IntN(2) * w.db.confirmed)
	w.startRun(restarted)
}

// failOver promotes a standby, which lacks the last WAL. Its copy of the slot lags further.
func (w *world) failOver() {
	w.revertTo(w.images[len(w.images)-1])
	w.rewindSlot(6)
	w.startRun(failedOver)
}

// restore goes back to any image, which may be from before deletes and scans, or from a history that
// was given up. It takes writes before the fleet reaches it, and its slot may end up anywhere after those.
func (w *world) restore() {
	abandoned := w.db.confirmed
	w.revertTo(w.images[w.IntN(len(w.images))])
	for range w.IntN(30) {
		w.commit()
	}
	switch w.IntN(4) {
	case 0: // made anew
		w.advanceSlot()
	case 1: // advanced to where the old one stood, so that positions alone would show no gap
		w.db.confirmed = max(w.db.confirmed, w.db.boundary(min(abandoned, len(w.db.wal))))
	}
	w.startRun(restored)
}

// revertTo replaces the database. Both promises count from now for whatever that takes or frees.
func (w *world) revertTo(image database) {
	lost := w.db
	w.db = image
	w.db.rows, w.db.committing, w.db.freed = slices.Clone(image.rows), slices.Clone(image.committing), lost.freed
	for _, r := range lost.rows {
		w.db.freed[r.name] = w.now
	}
	for i, r := range w.db.rows {
		w.db.rows[i].returned = w.now
		delete(w.db.freed, r.name)
	}
	for _, c := range w.db.committing {
		for _, name := range c.names {
			delete(w.db.freed, name)
		}
	}
}
