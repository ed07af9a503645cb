package discover

import "slices"

// nameScore says how surely a table's name is that of a table of users, from 0 to 2.
func (t *surveyed) nameScore() int {
	return count(people.MatchString(words(t.Name))) + count(users.MatchString(words(t.Name)))
}

// passwordScore is 1 if a table has passwords. It is 0 if the table refers to a table of people, since
// its passwords then guard something that a person owns, and not a login.
func (t *surveyed) passwordScore() int {
	belongs := slices.ContainsFunc(t.Refers, func(other string) bool { return people.MatchString(words(other)) })
	return count(t.has(password) && (!belongs || t.nameScore() == 2))
}

// outranks reports whether t is more like a table of users than other by one sign, and less by none.
func (t *surveyed) outranks(other *surveyed) bool {
	name, password := t.nameScore()-other.nameScore(), t.passwordScore()-other.passwordScore()
	return name >= 0 && password >= 0 && name+password > 0
}

// handleScore says how surely a column holds its table's handles. It is 0 if it does not.
func (t *surveyed) handleScore(c column) int {
	var score int
	switch name := c.bareName(); {
	case t.named != nil:
		return count(c == *t.named)
	case !c.Textual || c.Refers || c.Generated:
		return 0
	case plainHandle.MatchString(name) && (c.Alone || t.nameScore() > 0 || c.Unique && t.passwordScore() > 0):
		score = 4
	case likelyHandle.MatchString(name) && c.Indexed && t.nameScore() > 0:
		score = 2
	case possibleHandle.MatchString(name) && c.Indexed && (c.Unique || name == "name") && t.nameScore() > 0:
		score = count(c.Unique)
	default:
		return 0
	}
	// Of two copies of a name, the application compares the one whose case is folded.
	return 2*(score+count(c.Indexed)+count(c.Unique)) + count(folded.MatchString(words(c.Name)))
}

// handleOf returns the one column that is most like a table's handles, or nil.
func handleOf(t *surveyed) *Candidate {
	columns := slices.SortedStableFunc(slices.Values(t.Columns), func(a, b column) int { return t.handleScore(b) - t.handleScore(a) })
	best := t.handleScore(columns[0])
	if best == 0 || len(columns) > 1 && t.handleScore(columns[1]) == best || t.named == nil && !columns[0].Unique && columns[0].bareName() == "name" {
		return nil
	}
	found := &Candidate{Handles, t, columns[0]}
	found.Kind = found.namedKind()
	return found
}

// loginTable returns the table that people log in with, or nil if there is no telling, or it has no handles.
func loginTable(tables []*surveyed) *surveyed {
	var best *surveyed
	var rivals []*surveyed
	for _, t := range tables {
		if secret.MatchString(words(t.Name)) || !slices.ContainsFunc(t.Columns, func(c column) bool { return t.handleScore(c) > 0 }) {
			continue
		}
		rivals = append(rivals, t)
		if best == nil || t.outranks(best) {
			best = t
		}
	}
	if best == nil || places.MatchString(words(best.Name)) || slices.ContainsFunc(rivals, func(t *surveyed) bool { return t != best && !best.outranks(t) }) {
		return nil
	}
	// People may log in with a table that has only addresses. The names in another need not be handles.
	if slices.ContainsFunc(tables, func(t *surveyed) bool { return t.nameScore() > 0 && t.outranks(best) }) {
		return nil
	}
	return best
}

func count(truth bool) int {
	if truth {
		return 1
	}
	return 0
}
