package source

// ConfirmArgsExcluding is ConfirmArgs, with the id of a row to leave out for each name, or "".
//
// Deprecated: Use ConfirmArgsOwning.
func (s *Source) ConfirmArgsExcluding(names, scopes, ids []string) []any {
	return s.ConfirmArgsOwning(names, scopes, ids, nil)
}
