package policy

import (
	"slices"
	"sync"
)

// wildcards matches a name against many patterns in one pass over the name. The
// patterns form a trie, so those that begin alike are followed as one.
type wildcards struct {
	root  node
	stars int
	walks sync.Pool // of *walk
}

// node is a place in the patterns: all that leads to it has matched.
type node struct {
	letters   []rune  // sorted
	next      []*node // for each of letters
	one, star *node   // after ? and after *
	end       bool
	number    int // of a node that follows a *, among such nodes
}

func (n *node) onlyStarFollows() bool { return !n.end && n.one == nil && len(n.next) == 0 }

func newWildcards(patterns []string) *wildcards {
	w := &wildcards{}
	for _, pattern := range patterns {
		w.add(pattern)
	}
	w.walks.New = func() any { return &walk{passed: make([]bool, w.stars)} }
	return w
}

func (w *wildcards) add(pattern string) {
	n, previous := &w.root, rune(0)
	for _, r := range pattern {
		switch {
		case r == '*' && previous == '*':
		case r == '*':
			if n.star == nil {
				n.star = &node{number: w.stars}
				w.stars++
			}
			n = n.star
		case r == '?':
			if n.one == nil {
				n.one = &node{}
			}
			n = n.one
		default:
			i, found := slices.BinarySearch(n.letters, r)
			if !found {
				n.letters, n.next = slices.Insert(n.letters, i, r), slices.Insert(n.next, i, &node{})
			}
			n = n.next[i]
		}
		previous = r
	}
	n.end = true
}

// exit is a way out of a *, by one letter.
type exit struct {
	letter rune
	to     *node
}

// buckets is how many ways exits are filed: one for each ASCII letter, shared by the rest.
const buckets = 128

// walk is one name's way through the trie. A * that has been reached can swallow
// whatever follows, so its exits stay open. They are filed by letter, and cost
// nothing until that letter comes.
type walk struct {
	here, reached []*node // after the previous letter, and after this one
	passed        []bool  // by a star's number
	exits         [buckets][]exit
	anyExits      []*node // by ?
	matched       bool    // a pattern's final * has been reached
}

func (w *wildcards) match(name []byte) bool {
	k := w.walks.Get().(*walk)
	defer w.walks.Put(k)
	k.start(&w.root)
	for _, r := range string(name) {
		k.step(r)
		if k.matched {
			break
		}
	}
	return k.matched || slices.ContainsFunc(k.here, func(n *node) bool { return n.end })
}

func (k *walk) start(root *node) {
	clear(k.passed)
	for i := range k.exits {
		k.exits[i] = k.exits[i][:0]
	}
	k.here, k.anyExits, k.matched = append(k.here[:0], root), k.anyExits[:0], false
	k.open(root.star)
}

func (k *walk) step(r rune) {
	reached := append(k.reached[:0], k.anyExits...)
	for _, n := range k.here {
		if n.one != nil {
			reached = append(reached, n.one)
		}
		if i, found := slices.BinarySearch(n.letters, r); found {
			reached = append(reached, n.next[i])
		}
	}
	exits := k.exits[r%buckets]
	kept := exits[:0]
	for _, e := range exits {
		if e.letter == r {
			reached = append(reached, e.to)
			if e.to.onlyStarFollows() {
				continue // taking it again would open nothing new
			}
		}
		kept = append(kept, e)
	}
	k.exits[r%buckets] = kept
	// Last, so that the letter that reaches a * does not also leave it.
	for _, n := range reached {
		k.open(n.star)
	}
	k.here, k.reached = reached, k.here
}

func (k *walk) open(star *node) {
	if star == nil || k.passed[star.number] {
		return
	}
	k.passed[star.number], k.matched = true, k.matched || star.end
	for i, r := range star.letters {
		k.exits[r%buckets] = append(k.exits[r%buckets], exit{r, star.next[i]})
	}
	if star.one != nil {
		k.anyExits = append(k.anyExits, star.one)
	}
}
