package api_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/services/api"
)

func TestALookalikeIsNeitherSignedUpNorSuggested(t *testing.T) {
	t.Parallel()
	// The filter never hears of the signups, so only the server's own list of them can find these.
	base := serve(t, rig.NewDatabase(t).Migrated().URL, setup{filter: emptyFilter{}, lookalikes: []string{"letters", "separators"}})
	for _, name := range []string{"bob", "the.b0b"} {
		want(t, 201, rig.Fetch(t, http.MethodPost, base+"/v1/signup", `{"name":"`+name+`"}`))
	}
	refused := rig.Fetch(t, http.MethodPost, base+"/v1/signup", `{"name":"b0b"}`)
	if want(t, 409, refused); !strings.Contains(refused.Body, `"reason":"lookalike"`) {
		t.Errorf("got %s", refused.Body)
	}
	suggested := rig.Fetch(t, http.MethodGet, base+"/v1/suggest?name=bob", "")
	if strings.Contains(suggested.Body, "the_bob") || !strings.Contains(suggested.Body, "bob_hq") {
		t.Errorf("got %s", suggested.Body)
	}
}

func TestSpellingsThatPassNoFilterSlowTheirClientAndNeverShutItOut(t *testing.T) {
	t.Parallel()
	base := serve(t, rig.NewDatabase(t).Migrated().URL, setup{Config: api.Config{RateLimit: 0.5}, lookalikes: []string{"letters"}})
	check := func() rig.Response {
		return rig.Fetch(t, http.MethodGet, base+"/v1/check?name="+strings.Repeat("l", 30), "")
	}
	want(t, 200, check())
	// A plain check would cost one name, and so two seconds.
	refused := check()
	if want(t, 429, refused); refused.Header.Get("Retry-After") <= "2" {
		t.Errorf("got %+v", refused)
	}
	rig.Eventually(t, "another answer", func() error { return rig.Expect(check().Status == 200, "a refusal") })
}
