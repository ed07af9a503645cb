package config

import (
	"slices"
	"strings"
)

// Private reports whether n answers only the holder of a token, even where other namespaces answer anyone.
func (n Namespace) Private() bool {
	if n.Public != nil {
		return !*n.Public
	}
	return n.Kind == Email || n.Kind == Key
}

// NeedsToken reports whether the API demands a token of a check in the namespace of this name.
func (s *Settings) NeedsToken(name string) bool {
	return s.APIToken != "" || s.APITokenFile != "" ||
		slices.ContainsFunc(s.Namespaces, func(n Namespace) bool { return n.Name == name && n.Private() })
}

// checkPrivateColumns refuses a column that is both public and private. The filter holds all of a column's names,
// whichever rows a namespace counts, so a public answer would show by its source that a private name is stored.
func (s *Settings) checkPrivateColumns() error {
	for _, public := range s.Namespaces {
		for _, private := range s.Namespaces {
			if !s.NeedsToken(public.Name) && s.NeedsToken(private.Name) && public.mayShareColumn(private) {
				return refuse(public.Key(""), "set public = false for both, or if the tables differ, write each with its schema",
					"namespace %s is public, and its answers would give away the names of %s, which has the same column", public.Name, private.Name)
			}
		}
	}
	return nil
}

// mayShareColumn errs towards true: it ignores quotes and case, and a table without a schema may be in any.
func (n Namespace) mayShareColumn(other Namespace) bool {
	path := func(t Table) string {
		return "." + strings.ToLower(strings.NewReplacer(`"`, "", " ", "").Replace(t.Table+"."+t.Column))
	}
	return slices.ContainsFunc(n.Tables, func(a Table) bool {
		return slices.ContainsFunc(other.Tables, func(b Table) bool {
			return strings.HasSuffix(path(a), path(b)) || strings.HasSuffix(path(b), path(a))
		})
	})
}
