package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/verdict"
)

func TestLiveCheckPage(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t).Seeded(0)
	db.Insert("alice")
	// No proof runs out under this bound, however busy the machine.
	v := db.Serve("--max-staleness", "2m")
	v.Await("bob", verdict.Available, verdict.Absent)
	b := newBrowser(t)
	rig.Contains(t, rig.Fetch(t, http.MethodGet, v.API, "").Header.Get("Content-Security-Policy"), "default-src 'none'")

	b.story("a taken name leads to a free one", v.API, func(_ *testing.T, b *browser) {
		b.write("#name", "Alice")
		b.see("#verdict", "“alice” is taken")
		b.see("#source", "Postgres")
		b.see("#suggestions", "alice")
		suggestion := b.text("#suggestions button")
		b.click("#suggestions button")
		b.see("#verdict", "“"+suggestion+"” is available")
	})

	b.story("a free name is signed up by keyboard", v.API, func(t *testing.T, b *browser) {
		b.write("#name", "bob")
		b.see("#verdict", "“bob” is available")
		b.see("#facts", "The filter", "old, 2 min allowed")
		b.do(chromedp.KeyEvent("\r"))
		b.see("#verdict", "“bob” is yours")
		if result := v.Check("bob"); result.Status != verdict.Taken {
			t.Errorf("after the signup, got %+v", result)
		}
	})

	b.story("someone else signs up first", v.API, func(_ *testing.T, b *browser) {
		b.write("#name", "carol")
		b.see("#verdict", "“carol” is available")
		db.Insert("carol")
		b.click("#signup")
		b.see("#verdict", "Someone just took “carol”")
		b.see("#suggestions", "carol")
	})

	var held atomic.Bool
	release := make(chan struct{})
	slow := relay(t, v.API, func(_ http.ResponseWriter, r *http.Request) bool {
		if r.URL.Query().Get("name") == "alice" {
			held.Store(true)
			select {
			case <-release:
			case <-r.Context().Done():
			}
		}
		return true
	})
	b.story("a late reply does not overwrite a newer one", slow, func(t *testing.T, b *browser) {
		b.write("#name", "alice")
		rig.Eventually(t, "the first check to leave", func() error { return rig.Expect(held.Load(), "none") })
		b.do(chromedp.KeyEvent(".new"))
		b.see("#verdict", "“alice.new” is available")
		close(release)
		b.until(`performance.getEntriesByType("resource").some(e => e.name.endsWith("name=alice"))`)
		b.eval(`fetch("healthz")`) // a round trip, in which the page handles that reply
		rig.Contains(t, b.text("#verdict"), "“alice.new” is available")
	})

	var limited atomic.Bool
	limited.Store(true)
	busy := relay(t, v.API, func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path != "/v1/check" || !limited.Load() {
			return true
		}
		w.Header().Set("Retry-After", "1")
		http.Error(w, `{"detail":"slow down"}`, http.StatusTooManyRequests)
		return false
	})
	b.story("a refused check is tried again", busy, func(_ *testing.T, b *browser) {
		b.write("#name", "dave")
		b.see("#answer", "Too many checks", "Slow down. Trying again in 1 s.")
		limited.Store(false)
		b.see("#verdict", "“dave” is available")
	})

	b.story("markup stays text", v.API, func(_ *testing.T, b *browser) {
		const markup = "<img src=x><b>bold</b>"
		b.write("#name", markup)
		b.see("#verdict", "“"+markup+"” is not a valid name")
		b.write("#toy-name", markup+"\r")
		b.see("#toy-names", markup)
		b.until(`document.querySelector("main img, main b") === null`)
	})

	b.story("the toy filter fills up and is fooled", v.API, func(t *testing.T, b *browser) {
		b.write("#toy-name", "grace")
		b.see("#toy-verdict", "“grace” is certainly free")
		b.until(`document.querySelectorAll("#switches .chosen:not(.on)").length === 3`)
		b.click("#toy-add")
		b.see("#toy", "“grace” may be taken", "3 of 32", "0.02%") // 1 in 32 choose 3
		b.until(`document.querySelectorAll("#switches .chosen.on").length === 3`)
		for range 5 {
			b.click("#toy-sample")
		}
		b.until(`parseFloat(document.querySelector("#toy-chance").textContent) > 1`)
		b.click("#toy-fool")
		b.see("#toy-verdict", "gets a false “maybe”")
		b.click("#toy-reset")
		rig.Contains(t, b.text("#toy-on"), "0 of 32")
	})

	tenants := rig.NewDatabase(t)
	tenants.Do("CREATE TABLE t (tenant int NOT NULL, name text NOT NULL, PRIMARY KEY (tenant, name)); INSERT INTO t VALUES (1, 'alice')")
	guarded := tenants.Serve("--table", "t", "--column", "name", "--scope-column", "tenant", "--checker", "postgres", "--api-token", "the-right-api-token")
	b.story("a token and a scope are asked for", guarded.API, func(_ *testing.T, b *browser) {
		b.write("#token", "wrong\r")
		b.see("#token-note", "not accepted")
		b.write("#token", "the-right-api-token\r")
		b.see("#scope-field", "Scope")
		b.write("#name", "alice")
		b.see("#verdict", "Give a scope")
		b.write("#scope", "1")
		b.see("#verdict", "“alice” is taken")
		b.write("#scope", "2")
		b.see("#verdict", "“alice” is available")
		b.until(`document.querySelector("#signup").hidden`)
	})
}

func TestDashboard(t *testing.T) {
	t.Parallel()
	v := rig.Launch(t, "dev", "--data-dir", t.TempDir(), "--users", "500").CatchUp()
	b := newBrowser(t)

	rig.Eventually(t, "an answer in the history", func() error {
		v.Check("x")
		history := rig.Fetch(t, http.MethodGet, v.Admin+"/v1/history", "").Body
		return rig.Expect(strings.Count(history, `"policy":`) > strings.Count(history, `"policy":0`), history)
	})
	firstOnly := relay(t, v.Admin, func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path != "/v1/history" || r.URL.Query().Get("since") == "0" {
			return true
		}
		fmt.Fprint(w, `{"samples":[]}`)
		return false
	})
	b.story("history is there on first load", firstOnly, func(_ *testing.T, b *browser) {
		b.see("#staleness-legend", v.Status().Nodes[0].ID, "Bound")
		b.until(`/Invalid or reserved\s+[1-9]/.test(document.querySelector("#reasons").innerText)`)
		b.until(`document.querySelectorAll(".chart canvas").length === 2`)
	})

	b.story("a pause turns it stale, and it recovers", v.Admin, func(_ *testing.T, b *browser) {
		b.see("#state", "Healthy")
		b.click("#traffic")
		b.click("#pause")
		b.see("#banner", "Falling back", "replication is paused")
		b.see("#nodes", "Lagging")
		b.see("#fallbacks", "so far")
		b.until(`/Filter stale\s+[1-9]/.test(document.querySelector("#reasons").innerText)`)
		b.click("#pause")
		b.see("#state", "Healthy")
		b.see("#fallbacks", "and lasted")
		b.click("#traffic")
	})

	b.story("the button rebuilds", v.Admin, func(_ *testing.T, b *browser) {
		next := v.AwaitFleet(1).Nodes[0].Generation + 1
		b.click("#rebuild")
		b.see("#rebuild-outcome", fmt.Sprint("Every node has swapped to generation ", next))
		b.see("#rebuilds", fmt.Sprint("Generation ", next))
	})

	var cut atomic.Bool
	fragile := relay(t, v.Admin, func(http.ResponseWriter, *http.Request) bool {
		if cut.Load() {
			panic(http.ErrAbortHandler) // drops the connection
		}
		return true
	})
	b.story("a lost connection is not shown as health", fragile, func(_ *testing.T, b *browser) {
		b.see("#state", "Healthy")
		cut.Store(true)
		b.see("#banner", "Disconnected", "The figures below are from")
		b.until(`document.querySelector("#rebuild").ariaDisabled`)
		cut.Store(false)
		b.see("#state", "Healthy")
	})
}
