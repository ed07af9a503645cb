package bloom

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"sync"
	"testing"

	"pgregory.net/rapid"
)

func nth(prefix string, i int) Hash { return Sum(strconv.AppendInt([]byte(prefix), int64(i), 10)) }

func TestNoFalseNegatives(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := Geometry{
			Blocks: rapid.Uint64Range(1, 5000).Draw(t, "blocks"),
			Probes: rapid.Uint8Range(1, maxProbes).Draw(t, "probes"),
		}
		var hashes []Hash
		for _, key := range rapid.SliceOfN(rapid.SliceOf(rapid.Byte()), 0, 300).Draw(t, "keys") {
			hashes = append(hashes, Sum(key))
		}
		f := New(g)
		split := rapid.IntRange(0, len(hashes)).Draw(t, "split")
		f.Fill(hashes[:split])
		for _, h := range hashes[split:] {
			f.Add(h)
		}
		var stored bytes.Buffer
		if _, err := f.WriteTo(&stored); err != nil {
			t.Fatal(err)
		}
		loaded, err := Read(&stored, g)
		if err != nil {
			t.Fatal(err)
		}
		maybe := make([]bool, len(hashes))
		loaded.HasEach(hashes, maybe)
		for i, h := range hashes {
			if !f.Has(h) || !maybe[i] {
				t.Fatalf("key %d is missing", i)
			}
			if f.Add(h) {
				t.Fatalf("adding key %d again set a bit", i)
			}
		}
	})
}

func TestFalsePositiveRateAtCapacity(t *testing.T) {
	for _, target := range []float64{0.01, 0.001} {
		t.Run(fmt.Sprint(target), func(t *testing.T) {
			for _, capacity := range []int{50_000, 125_000, 1_000_003} {
				g, err := Size(uint64(capacity), target)
				if err != nil {
					t.Fatal(err)
				}
				f := New(g)
				for i := range capacity {
					f.Add(nth("user", i))
				}
				const trials = 3_000_000
				hits := 0
				for i := range trials {
					if f.Has(nth("other", i)) {
						hits++
					}
				}
				measured, computed := float64(hits)/trials, f.Measure().FalsePositiveRate
				bitsPerName := float64(g.Bytes()*8) / float64(capacity)
				t.Logf("capacity %d: measured %.6f, from set bits %.6f, %.2f bits per name", capacity, measured, computed, bitsPerName)
				if math.Abs(measured/target-1) > 0.1 || math.Abs(computed/target-1) > 0.1 || bitsPerName > 16 {
					t.Errorf("capacity %d misses the target", capacity)
				}
			}
		})
	}
}

func TestConcurrentWritersLoseNoBits(t *testing.T) {
	f := New(Geometry{Blocks: 64, Probes: 3})
	var writers sync.WaitGroup
	for w := range 8 {
		writers.Go(func() {
			for i := range 500 {
				f.Add(nth(fmt.Sprint(w, ":"), i))
			}
		})
	}
	writers.Wait()
	for w := range 8 {
		for i := range 500 {
			if !f.Has(nth(fmt.Sprint(w, ":"), i)) {
				t.Fatalf("writer %d lost key %d", w, i)
			}
		}
	}
}

func TestSizeRefusesWhatItCannotBuild(t *testing.T) {
	for _, rate := range []float64{0, 1, -1, 1e-9, math.NaN()} {
		if _, err := Size(1000, rate); err == nil {
			t.Errorf("rate %g was accepted", rate)
		}
	}
	if _, err := Size(math.MaxUint64, 0.001); err == nil {
		t.Error("an impossible capacity was accepted")
	}
	for _, rate := range []float64{MinRate, MaxRate} {
		g, err := Size(1e9, rate)
		if err != nil || g.Validate() != nil {
			t.Errorf("rate %g: %+v, %v", rate, g, err)
		}
	}
}
