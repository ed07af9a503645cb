package worker

import (
	"strings"
	"testing"

	"github.com/vacancy/vacancy/pkg/protocol/columnkey"
)

// scopedDecoder watches slug within tenant under the tag "scoped:", and alias alone under "plain:".
func scopedDecoder() *decoder {
	d := usersDecoder()
	d.watched[usersOID] = []watchedColumn{
		{name: "slug", scope: "tenant", tag: columnkey.Tag([]byte("scoped: "))},
		{name: "alias", scope: "", tag: columnkey.Tag([]byte("plain:  "))},
	}
	return d
}

func TestAnUpdateThatLeavesOutANameOrScopePublishesAny(t *testing.T) {
	readable := strings.NewReplacer("/", "\x00", "*", "\x01")
	for name, c := range map[string]struct {
		change []byte
		keys   string
	}{
		"insert":                {insert(usersOID, "Acme", "Docs", "Al"), "scoped: acme/docs,plain:  /al"},
		"no tenant":             {insert(usersOID, null, "docs", null), ""},
		"no name":               {update(tuple('N', unchanged, null, null)), ""},
		"name left out":         {update(tuple('N', "acme", unchanged, unchanged)), "scoped: acme/*"},
		"scope left out":        {update(tuple('N', unchanged, "docs", null)), "scoped: */docs"},
		"both left out":         {update(tuple('N', unchanged, unchanged, null)), ""},
		"name in the old row":   {update(tuple('O', "was", "docs", null), tuple('N', "acme", unchanged, null)), "scoped: acme/docs"},
		"scope in the old key":  {update(tuple('K', "acme", null, null), tuple('N', unchanged, "docs", null)), "scoped: acme/docs"},
		"name not in the key":   {update(tuple('K', "was", null, null), tuple('N', "acme", unchanged, null)), "scoped: acme/*"},
		"name left out of both": {update(tuple('O', "was", unchanged, null), tuple('N', "acme", unchanged, null)), "scoped: acme/*"},
	} {
		t.Run(name, func(t *testing.T) {
			d := scopedDecoder()
			feed(t, d, readable.Replace(c.keys), 100, relation(usersOID, "tenant", "slug", "alias"), c.change)
			if want := strings.Count(c.keys, "*"); d.anyKeys != uint64(want) {
				t.Errorf(`counted %d keys with "any", want %d`, d.anyKeys, want)
			}
		})
	}
}

func TestARowFromBeforeItsScopeColumnExistedIsInAnyScope(t *testing.T) {
	feed(t, scopedDecoder(), "scoped: \x01\x00docs", 100, relation(usersOID, "slug"), insert(usersOID, "docs"))
}
