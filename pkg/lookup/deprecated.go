package lookup

import "context"

// Taken reports which names a row holds, or fails within Patience. There must be
// at least one; they and scope must be text that Postgres accepts.
//
// Deprecated: Use Ask, which also knows of namespaces and held names.
func (c *Coalescer) Taken(ctx context.Context, names []string, scope string) ([]bool, error) {
	answer, err := c.Ask(ctx, Patience, Question{Names: names, Scope: scope})
	if err != nil {
		return nil, err
	}
	taken := make([]bool, len(names))
	for i, h := range answer.Holders {
		taken[i] = h != Holder{}
	}
	return taken, nil
}
