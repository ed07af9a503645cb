package leftslot

import "time"

// SetPatience must be called before Run or Diagnose.
func (f *Finder) SetPatience(d time.Duration) {
	for _, h := range f.hosts {
		h.judge.patience = d
	}
}
