//go:build !amd64

package bloom

func (f *Filter) hasEachByVector([]Hash, []bool) bool { return false }
