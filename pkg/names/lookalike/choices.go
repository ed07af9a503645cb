package lookalike

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// choices are the ways to write a typed name's shape in one alphabet. Each is a path of steps from
// the start of the shape to its end. The shape rn, say, can be covered by m, or by r and then n.
type choices struct {
	shape string
	forks []fork // one for each byte of shape, and one for its end
	steps []step
}

// step writes a character, or none, and covers the shape up to a position.
type step struct {
	text string
	to   int
}

// fork is the steps that lead from one position, and on to the end.
type fork struct {
	steps []step
	// usual indexes the step that counts as no change, for each kind of path.
	usual [2]int
	// paths is how many lead to the end, up to one more than MaxSpellings.
	paths int
	typed *letter // the character whose shape begins here, or noLetter
	// rest is what the usual steps from here write, for each kind of path, if that is known.
	rest [2][]byte
}

var noLetter = new(letter)

// The kinds of path, by what their changes are counted from.
const (
	fromTyped = iota
	fromPlainest
)

// build finds the choices for some typed letters. With a nil alphabet, only separators change.
func (c *choices) build(typed []*letter, a *alphabet, o Options) {
	var whole strings.Builder
	whole.Grow(2 * len(typed))
	c.forks, c.steps = c.forks[:0], c.steps[:0]
	for _, l := range typed {
		whole.WriteString(l.shape)
		for range len(l.shape) {
			c.forks, l = append(c.forks, fork{typed: l}), noLetter
		}
	}
	c.shape, c.forks = whole.String(), append(c.forks, fork{paths: 1})
	for at := len(c.shape) - 1; at >= 0; at-- {
		if utf8.RuneStart(c.shape[at]) {
			c.buildFork(at, a, o)
		}
	}
}

// buildFork needs the forks after at to be built.
func (c *choices) buildFork(at int, a *alphabet, o Options) {
	f, from := &c.forks[at], len(c.steps)
	add := func(text string, covers int) {
		if next := &c.forks[at+covers]; next.paths > 0 {
			c.steps, f.paths = append(c.steps, step{text, at + covers}), min(f.paths+next.paths, MaxSpellings+1)
		}
	}
	typed := f.typed
	keeps := typed.text != "" && (a == nil || a.has(typed.r))
	first, size := utf8.DecodeRuneInString(c.shape[at:])
	switch {
	case o.Separators && strings.ContainsRune(separators, first):
		add(c.shape[at:at+1], 1)
		for _, other := range [...]string{"-", "_", ".", ""} {
			if other != c.shape[at:at+1] {
				add(other, 1)
			}
		}
	case a != nil:
		if !cased(first) && a.has(first) {
			add(c.shape[at:at+size], size)
		}
		for _, l := range a.drawnAs(first) {
			switch {
			case !strings.HasPrefix(c.shape[at:], l.shape):
			case l.twin && (!o.TellsCase || l.skeleton != typed.skeleton || l.r == typed.r):
			case keeps && (l == typed || unicode.ToLower(l.r) == unicode.ToLower(typed.r) && l.shape == typed.shape):
				add(typed.text, len(l.shape))
			default:
				add(l.text, len(l.shape))
			}
		}
	}
	asTyped := step{typed.text, at + len(typed.shape)}
	if keeps && !slices.Contains(c.steps[from:], asTyped) {
		add(typed.text, len(typed.shape))
	}
	f.steps = c.steps[from:]
	if len(f.steps) == 1 {
		return
	}
	f.usual[fromPlainest] = plainest(f.steps, asTyped)
	f.usual[fromTyped] = slices.Index(f.steps, asTyped)
	if f.usual[fromTyped] < 0 {
		f.usual[fromTyped] = f.usual[fromPlainest]
	}
}

// plainest returns the first step that stands for just the typed character, but prefers to keep a capital.
func plainest(steps []step, asTyped step) int {
	capital := func(s step) bool { return strings.ContainsFunc(s.text, unicode.IsUpper) }
	first := slices.IndexFunc(steps, func(s step) bool { return s.to == asTyped.to })
	if first >= 0 && capital(asTyped) {
		twin := step{strings.ToUpper(steps[first].text), asTyped.to}
		first = max(first, slices.Index(steps, twin))
	}
	return max(first, 0)
}
