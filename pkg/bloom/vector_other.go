//go:build !amd64

package bloom

func (f *Filter) hasEach(hashes []Hash, maybe []bool) { f.hasEachPortably(hashes, maybe) }
