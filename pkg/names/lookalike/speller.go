package lookalike

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
	"unsafe"

	"golang.org/x/text/unicode/norm"
)

const (
	// MaxSpellings is the most that a name has, with their casings, and maxSpelledBytes about the most that they come to.
	MaxSpellings, maxSpelledBytes = 1024, 32 << 10
	// otherCasings is how many a spelling has: in small letters, capitalised, and in capitals.
	otherCasings = 3
	// leastRecased is how many spellings always have room for those.
	leastRecased = 64
)

// Options say which spellings to list.
type Options struct {
	Rules
	// TellsCase is set if a spelling finds only names that are stored in the same case.
	TellsCase bool
}

// Speller lists the stored names that a typed one could be imitating: those in ASCII, and those in the typed name's
// own script. It may list too many, since Rules.Alike has the last word. It keeps its buffers from one name to the next.
type Speller struct {
	options   Options
	most      int // spellings of this name
	typed     []*letter
	alphabets []*alphabet
	choices   choices

	text      []byte // every spelling, end to end
	paths     []path
	spellings []string
}

// path is one spelling, and where those that differ from it by one more change may part from it.
type path struct {
	start, end int // in text
	settled    int // how much of its text is up to its last change
	at         int // the position that this leads to
	kind       int
}

// Spell returns spellings that last until the next call. They go from the fewest changes to the most, but
// for the first, which is the plainest: there, every character is read as the ordinary letter that it looks like.
func (s *Speller) Spell(name string, o Options) []string {
	s.options, s.text, s.paths, s.spellings = o, s.text[:0], s.paths[:0], s.spellings[:0]
	name = strings.Join(strings.FieldsFunc(name, func(r rune) bool { return unicode.IsSpace(r) || filler(r) }), " ")
	s.most = min(MaxSpellings, maxSpelledBytes/max(1, len(name), len(see(name, shaped))))
	limit := s.most
	if o.TellsCase {
		limit -= otherCasings * leastRecased * s.most / MaxSpellings
	}
	if o.Letters {
		s.spellLetters(name, limit)
	} else {
		s.read(name, func(r rune) *letter { return &letter{r: r, text: string(r), shape: string(r)} })
		s.spell(nil, limit)
	}
	// They share the buffer, since to copy some kilobytes for each name would keep the collector busy.
	all, composes := unsafe.String(unsafe.SliceData(s.text), len(s.text)), o.Letters && !ascii(name)
	for _, p := range s.paths {
		spelling := all[p.start:p.end]
		if composes {
			spelling = norm.NFC.String(spelling)
		}
		s.spellings = append(s.spellings, spelling)
	}
	return s.spellings
}

func (s *Speller) spellLetters(name string, limit int) {
	readings := []func(rune) *letter{letterOf}
	if !ascii(name) {
		name = norm.NFD.String(name)
		if see(name, shaped) != see(name, unraised) {
			readings = append(readings, func(r rune) *letter {
				l := *letterOf(r)
				l.shape = glyphOf(r).seen[unraised]
				return &l
			})
		}
	}
	s.alphabets = alphabetsFor(name, s.alphabets[:0])
	left := len(readings) * len(s.alphabets)
	for _, reading := range readings {
		s.read(name, reading)
		for _, a := range s.alphabets {
			// Each may use half of the room, and the last all of it. Most have no spelling at all.
			s.spell(a, len(s.paths)+(limit-len(s.paths))/min(left, 2))
			left--
		}
	}
}

func (s *Speller) read(name string, as func(rune) *letter) {
	s.typed = s.typed[:0]
	for _, r := range name {
		s.typed = append(s.typed, as(r))
	}
}

// spell adds the spellings in one alphabet, until there are limit in all.
func (s *Speller) spell(a *alphabet, limit int) {
	if limit-len(s.paths) < 2 {
		return
	}
	s.choices.build(s.typed, a, s.options)
	first, possible := len(s.paths), s.choices.forks[0].paths
	if possible == 0 {
		return
	}
	changesLimit := limit
	if s.options.Separators {
		changesLimit -= (limit - first) / 4
	}
	s.begin(fromPlainest)
	s.begin(fromTyped)
	next := first
	switch plain, typed := s.paths[first], s.paths[first+1]; {
	case slices.Equal(s.text[plain.start:plain.end], s.text[typed.start:typed.end]):
		s.paths = s.paths[:first+1]
	case first+possible < changesLimit:
		next++ // there is room for every spelling, so one starting point will do
	}
	for ; next < len(s.paths) && len(s.paths) < changesLimit; next++ {
		s.change(s.paths[next], changesLimit)
	}
	if s.options.Separators {
		for _, p := range s.paths[first:] {
			s.separate(p, limit)
		}
	}
}

// begin adds the spelling that has no change. Most others end as it does, so its forks keep what follows them.
func (s *Speller) begin(kind int) {
	start := len(s.text)
	s.follow(start, 0, kind)
	for at, rest := 0, s.text[start:]; at < len(s.choices.shape); {
		f := &s.choices.forks[at]
		usual := f.steps[f.usual[kind]]
		f.rest[kind], rest, at = rest, rest[len(usual.text):], usual.to
	}
}

// follow ends the spelling that begins at start in text, by taking the usual steps from a position.
func (s *Speller) follow(start, at, kind int) {
	p := path{start: start, settled: len(s.text) - start, at: at, kind: kind}
	for at < len(s.choices.shape) {
		f := &s.choices.forks[at]
		if f.rest[kind] != nil {
			s.text = append(s.text, f.rest[kind]...)
			break
		}
		usual := f.steps[f.usual[kind]]
		s.text, at = append(s.text, usual.text...), usual.to
	}
	p.end = len(s.text)
	s.paths = append(s.paths, p)
}

// change adds each spelling that has p's changes, and one more after them.
func (s *Speller) change(p path, limit int) {
	for same, at := p.start+p.settled, p.at; at < len(s.choices.shape); {
		f := &s.choices.forks[at]
		for i, other := range f.steps {
			if start := len(s.text); i != f.usual[p.kind] && len(s.paths) < limit {
				s.text = append(append(s.text, s.text[p.start:same]...), other.text...)
				s.follow(start, other.to, p.kind)
			}
		}
		usual := f.steps[f.usual[p.kind]]
		same, at = same+len(usual.text), usual.to
	}
}

// separate adds each spelling that is p with one more separator.
func (s *Speller) separate(p path, limit int) {
	for at := p.start; at <= p.end && len(s.paths) < limit; at++ {
		// One after a separator is the same as one before it, since that one is swapped too.
		if at < p.end && !utf8.RuneStart(s.text[at]) || at > p.start && strings.IndexByte(separators, s.text[at-1]) >= 0 {
			continue
		}
		for _, separator := range []byte(separators)[:min(len(separators), limit-len(s.paths))] {
			start := len(s.text)
			s.text = append(append(append(s.text, s.text[p.start:at]...), separator), s.text[at:p.end]...)
			s.paths = append(s.paths, path{start: start, end: len(s.text)})
		}
	}
}

// AppendCasings appends a copy of the latest name's spelling number i and, if the table tells cases apart and
// the limit leaves room, its other casings. They all have one key in a filter.
func (s *Speller) AppendCasings(dst []string, i int) []string {
	spelling, from := strings.Clone(s.spellings[i]), len(dst)
	dst = append(dst, spelling)
	if !s.options.TellsCase || i >= (s.most-len(s.spellings))/otherCasings || spelling == "" {
		return dst
	}
	small := strings.ToLower(spelling)
	initial, size := utf8.DecodeRuneInString(small)
	for _, other := range [otherCasings]string{small, string(unicode.ToTitle(initial)) + small[size:], strings.ToUpper(spelling)} {
		if !slices.Contains(dst[from:], other) {
			dst = append(dst, other)
		}
	}
	return dst
}
