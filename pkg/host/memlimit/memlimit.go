// Package memlimit says how much memory this process may use.
package memlimit

import (
	"fmt"
	"math"
	"os"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/dustin/go-humanize"

	"github.com/vacancy/vacancy/pkg/cure"
)

// rest is what a process needs beside its filters and the names that it remembers.
const rest = 64 << 20

// Bytes returns the least of Go's limit, the container's and the machine's memory,
// or 0 if none can be learned.
func Bytes() uint64 {
	least := uint64(debug.SetMemoryLimit(-1))
	for _, provider := range []memlimit.Provider{memlimit.FromSystem, memlimit.FromCgroup} {
		if limit, err := provider(); err == nil && limit > 0 {
			least = min(least, limit)
		}
	}
	return least % math.MaxInt64
}

// Adopt has Go's collector keep within the container's limit, unless GOMEMLIMIT is set.
func Adopt() {
	if limit, err := memlimit.FromCgroup(); err == nil && limit < math.MaxInt64 && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(int64(limit / 10 * 9))
	}
}

// room is how much of limit may go to filters and remembered names.
func room(limit uint64) uint64 { return max(limit-min(limit, rest), limit/4) }

// ForCache returns how much of limit a cache may fill, beside filters of so many bytes
// in all. It is half of what is left, since the collector lets as much again gather as garbage.
func ForCache(limit, filters uint64) uint64 {
	return (room(limit) - min(room(limit), filters)) / 2
}

// Check refuses filters of so many bytes in all, if holding them could get the process killed.
func Check(filters uint64) error {
	if limit := Bytes(); limit != 0 && filters > room(limit) {
		return cure.With(fmt.Errorf("%s of filter does not fit in this process's %s of memory", humanize.IBytes(filters), humanize.IBytes(limit)),
			"give it more, or rebuild with a lower --capacity or a higher --false-positive-rate")
	}
	return nil
}

// CheckDirectory refuses so many bytes of spellings, beside filters of so many, if holding them could get the process killed.
func CheckDirectory(spellings, filters uint64) error {
	if limit := Bytes(); limit != 0 && spellings+filters > room(limit) {
		return cure.With(fmt.Errorf("the stored spellings need over %s, which does not fit in this process's %s of memory",
			humanize.IBytes(spellings), humanize.IBytes(limit)), "give it more")
	}
	return nil
}
