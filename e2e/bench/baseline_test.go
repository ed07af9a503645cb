package bench

import (
	"cmp"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
)

// startBaseline starts the baseline with a pool of the given size, and returns the URL of its checks.
func startBaseline(b *testing.B, databaseURL string, poolSize int, flags ...string) string {
	binary, err := filepath.Abs("../../bin/baseline") // kept, so that it is linked only when it has changed
	rig.Must(b, err)
	if out, err := exec.Command("go", "build", "-ldflags=-w", "-o", binary, "./baseline").CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, out)
	}
	port := rig.Port(b)
	args := slices.Concat(flags, []string{rig.Address(port), fmt.Sprint(databaseURL, "&pool_max_conns=", poolSize)})
	rig.NewProcess(b, binary, args, rig.Listening(port)).Start()
	return "http://" + rig.Address(port) + "/v1/check"
}

// bestBaseline returns the baseline with whichever size of pool best serves the load that kind describes.
func bestBaseline(b *testing.B, databaseURL string, taken []string, kind contender, flags ...string) (_ *contender, poolSize int) {
	sizes := []int{4, 16, 50}
	var candidates []*contender
	for _, size := range sizes {
		c := kind
		c.name, c.url = fmt.Sprint("baseline, pool of ", size), startBaseline(b, databaseURL, size, flags...)
		candidates = append(candidates, &c)
	}
	race(b, taken, 0, candidates...)
	best := slices.MaxFunc(candidates, func(x, y *contender) int { return cmp.Compare(x.speed(), y.speed()) })
	kind.name, kind.url = best.name, best.url
	return &kind, sizes[slices.Index(candidates, best)]
}
