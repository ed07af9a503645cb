package cli

import (
	"strings"
	"testing"

	"github.com/vacancy/vacancy/pkg/config"
)

func TestAStrayCharacterIsNeverMisnamed(t *testing.T) {
	const text = "# note\nrate-limit = +2.5e1\nno-page = true\nroles = [ 'api' ]\nid = \"a\\tb\"\n[namespaces.a]\ntables = [{ table = 't' }]\n"
	for stray, name := range map[string]string{"\u00a0": "U+00A0", "“": "U+201C", "\u200b": "U+200B", "😀": "U+1F600", "\xa0": "0xA0"} {
		for at := range len(text) + 1 {
			changed := text[:at] + stray + text[at:]
			_, err := config.Read(file(t, changed))
			if err != nil && strings.Contains(err.Error(), "U+") && !strings.Contains(err.Error(), name) {
				t.Errorf("%q got %v", changed, err)
			}
		}
	}
	_, err := config.Read(file(t, "id = 'é'\r\nname = 'é'\u00a0\r\n"))
	contains(t, err, ":2: U+00A0 is not allowed at column 11")
	_, err = config.Read(file(t, "id = 'é'\nid = 'é'"))
	contains(t, err, ":2: ", "already defined")
}

func TestPublicOverridesTheKind(t *testing.T) {
	const tables = "\ntables = [{table = 't', column = 'c'}]"
	for text, private := range map[string]bool{
		"":                                       false,
		"public = false":                         true,
		"[namespaces.a]" + tables:                false,
		"[namespaces.a]\npublic = true" + tables: false,
		"[namespaces.a]\npublic = false" + tables:               true,
		"[namespaces.a]\nkind = 'email'" + tables:               true,
		"[namespaces.a]\nkind = 'key'\npublic = false" + tables: true,
		"[namespaces.a]\nkind = 'key'\npublic = true" + tables:  false,
	} {
		o := serve(t, "--config", file(t, text))
		if o.err != nil || o.NeedsToken(o.Namespaces[0].Name) != private {
			t.Fatalf("%q got %+v, %v", text, o.Namespaces, o.err)
		}
		printed, err := o.Format(o.in.Given)
		if again := serve(t, "--config", file(t, printed)); err != nil || again.err != nil || again.Namespaces[0].Private() != private {
			t.Errorf("%q was printed as %q: %v, %v", text, printed, err, again.err)
		}
	}
	for _, flag := range []string{"--public=false", "--api-token=secret", "--api-token-file=tokens"} {
		if o := serve(t, flag); o.err != nil || !o.NeedsToken("") {
			t.Errorf("%s got %+v", flag, o)
		}
	}
	t.Setenv("VACANCY_PUBLIC", "false")
	if o := serve(t); o.err != nil || !o.NeedsToken("") {
		t.Errorf("the variable got %+v", o)
	}
}

func TestTrimIsABooleanInTheFile(t *testing.T) {
	for _, text := range []string{"trim = false", "[namespaces.a]\ntrim = false\ntables = [{table = 't', column = 'c'}]"} {
		if o := serve(t, "--config", file(t, text)); o.err != nil || !o.Namespaces[0].PolicyConfig().Untrimmed {
			t.Errorf("%q got %+v, %v", text, o.Namespaces, o.err)
		}
	}
}

func TestAColumnCannotBeBothPublicAndPrivate(t *testing.T) {
	for table, refused := range map[string]bool{"repos": true, `public."repos"`: true, "REPOS": true, "old_repos": false} {
		path := file(t, "[namespaces.open]\ntables = [{table = 'repos', column = 'name', where = 'NOT secret'}]\n"+
			"[namespaces.all]\npublic = false\ntables = [{table = '"+table+"', column = 'name'}]")
		if err := serve(t, "--config", path).err; refused {
			contains(t, err, "namespace open is public", "names of all")
		} else if err != nil {
			t.Errorf("%s got %v", table, err)
		}
		if err := serve(t, "--config", path, "--api-token=secret").err; err != nil {
			t.Errorf("%s, where every check needs a token, got %v", table, err)
		}
	}
}
