package policy

// Shortest returns the fewest characters that a name may have.
//
// Deprecated: Use [Policy.Apply], which reports a name that is too short.
func (p *Policy) Shortest() int { return p.min }
