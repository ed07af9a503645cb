package bloom

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestEveryWayOfLookingUpABatchAgrees(t *testing.T) {
	for probes := uint8(1); probes <= maxProbes; probes++ {
		f, hashes := New(Geometry{Blocks: 37, Probes: probes}), make([]Hash, 9000)
		for i := range hashes {
			// So full that many absent keys miss by a single bit.
			if hashes[i] = Hash(rand.Uint64()); i%int(1+probes/4) == 0 && i < 8000 {
				f.Add(hashes[i])
			}
		}
		for _, n := range []int{0, 1, 2, 31, 32, 33, len(hashes)} {
			want, portable, chosen := make([]bool, n+1), make([]bool, n+1), make([]bool, n+1)
			asked := hashes[len(hashes)-n:]
			for i, h := range asked {
				want[i] = f.Has(h)
			}
			f.hasEachPortably(asked, portable)
			f.HasEach(asked, chosen)
			if !slices.Equal(portable, want) || !slices.Equal(chosen, want) {
				t.Fatalf("%d probes, %d hashes: the answers differ", probes, n)
			}
		}
	}
}
