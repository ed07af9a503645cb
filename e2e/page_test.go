package e2e

import (
	"bytes"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/names/verdict"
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
		b.suggestions("alice")
		suggestion := b.text("#suggestions button")
		b.click("#suggestions button")
		b.see("#verdict", "“"+suggestion+"” is available")
	})

	b.story("a free name is signed up by keyboard", v.API, func(t *testing.T, b *browser) {
		b.write("#name", "bob")
		b.see("#verdict", "“bob” is available")
		b.see("#facts", "The filter", "before the check")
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
		b.suggestions("carol")
	})

	var signups atomic.Int32
	var mended atomic.Bool
	lossy := relay(t, v.API, func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path != "/v1/signup" {
			return true
		}
		signups.Add(1)
		body, _ := io.ReadAll(r.Body) // a failure shows in the verdict
		r.Body = io.NopCloser(bytes.NewReader(body))
		if !bytes.Contains(body, []byte("lost.")) || mended.Load() {
			return true
		}
		if bytes.Contains(body, []byte("lost.reply")) {
			_, _ = v.Signup("lost.reply") // likewise
		}
		w.WriteHeader(http.StatusGatewayTimeout)
		return false
	})
	b.story("Enter signs up once, whatever the check has said", lossy, func(t *testing.T, b *browser) {
		b.see("#signup", "Sign up")
		b.write("#name", "erin\r\r")
		b.see("#verdict", "“erin” is yours")
		b.do(chromedp.KeyEvent("\r"), chromedp.DoubleClick(chromedp.CSS("#signup")))
		b.eval(`fetch("healthz")`) // a round trip, in which another signup would have left
		rig.Contains(t, b.text("#verdict"), "“erin” is yours")
		rig.Must(t, rig.Expect(signups.Load() == 1, signups.Load()))
		b.write("#name", "alice\r")
		b.see("#answer", "“alice” is taken", "Nothing was stored")
	})
	b.story("a signup with no reply is looked into", lossy, func(_ *testing.T, b *browser) {
		b.see("#signup", "Sign up")
		b.write("#name", "lost.reply\r")
		b.see("#answer", "“lost.reply” is stored", "yours or someone else’s")
		b.write("#name", "lost.request\r")
		b.see("#answer", "“lost.request” has not been stored", "try again")
		db.Insert("lost.request") // it was only slow
		mended.Store(true)
		defer mended.Store(false)
		b.click("#signup")
		b.see("#answer", "“lost.request” is stored", "yours or someone else’s")
	})
	db.Insert("lost.cause")
	b.story("a failed signup of a taken name claims nothing", lossy, func(_ *testing.T, b *browser) {
		b.write("#name", "lost.cause")
		b.see("#verdict", "is taken")
		b.click("#signup")
		b.see("#answer", "was not confirmed", "not available before")
	})
	b.story("a name that was shown as taken was not just taken", v.API, func(_ *testing.T, b *browser) {
		b.write("#name", "frank")
		b.see("#verdict", "is available")
		db.Insert("frank")
		v.Await("frank", verdict.Taken, verdict.Maybe)
		b.eval(`document.querySelector("#field").check()`)
		b.see("#verdict", "is taken")
		b.click("#signup")
		b.see("#answer", "“frank” is taken", "Nothing was stored")
	})
	b.story("its modules pass their tests", v.API, func(_ *testing.T, b *browser) { b.runModuleTests("testdata/words.js") })

	var refusals sync.Map // a status, by route
	refusing := relay(t, v.API, func(w http.ResponseWriter, r *http.Request) bool {
		status, refused := refusals.Load(r.URL.Path)
		if !refused || r.Header.Get("Authorization") == "Bearer right" {
			return true
		}
		w.Header().Set("Retry-After", "2")
		http.Error(w, `{"detail":"not now"}`, status.(int))
		return false
	})
	b.story("a refused check is tried again, and a refused signup gives its wait", refusing, func(_ *testing.T, b *browser) {
		refusals.Store("/v1/check", http.StatusTooManyRequests)
		b.write("#name", "dave")
		b.see("#answer", "Too many checks", "Not now. Trying again in 1 s.")
		refusals.Clear()
		b.see("#verdict", "“dave” is available")
		refusals.Store("/v1/signup", http.StatusTooManyRequests)
		b.click("#signup")
		b.see("#answer", "Try again in 1 s.", "You can try again now")
	})
	b.story("after an outage, there is no need to wait", refusing, func(_ *testing.T, b *browser) {
		refusals.Store("/v1/check", http.StatusServiceUnavailable)
		b.write("#name", "dave")
		b.see("#answer", "No answer yet")
		b.hide(true) // so that it does not try by itself
		refusals.Clear()
		b.click("#retry")
		b.see("#verdict", "“dave” is available")
	})
	b.story("the token form follows the server's demand", refusing, func(_ *testing.T, b *browser) {
		b.see("#signup", "Sign up")
		refusals.Store("/v1/check", http.StatusUnauthorized)
		b.write("#name", "dave")
		b.write("#token", "wrong\r")
		b.see("#token-note", "not accepted")
		b.until(`document.activeElement.id === "token"`)
		b.click("#name")
		refusals.Clear()
		b.until(`document.querySelector("#unlock").hidden`)
		b.see("#verdict", "“dave” is available")
		refusals.Store("/v1/check", http.StatusUnauthorized)
		defer refusals.Clear()
		b.write("#name", "david")
		b.see("#token-note", "kept only until") // the wrong token was never accepted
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
		const place = `document.querySelector("#toy-sample").getBoundingClientRect().top + scrollY`
		before := b.eval(place)
		for range 12 {
			b.click("#toy-sample")
		}
		b.until(place + " === " + before)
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
		b.write("#name", "al")
		b.see("#verdict", "needs a token")
		b.until(`document.activeElement.id === "name"`)
		b.write("#token", "wrong\r")
		b.see("#token-note", "not accepted")
		b.write("#token", "the-right-api-token\r")
		b.see("#scope-field", "a value of tenant, a whole number")
		b.write("#name", "alice")
		b.see("#verdict", "Give a scope")
		b.write("#scope", "1")
		b.see("#verdict", "“alice” is taken")
		b.write("#scope", "2")
		b.see("#verdict", "“alice” is available")
		b.until(`document.querySelector("#signup").hidden`)
	})
}

func TestBothPagesOnAFileOfSeveralNamespaces(t *testing.T) {
	t.Parallel()
	db := rig.NewCluster(t)
	db.Do(`CREATE TABLE people (name text PRIMARY KEY, email text UNIQUE); INSERT INTO people VALUES ('alice', 'alice@example.com');
		CREATE TABLE projects (org uuid, slug text, PRIMARY KEY (org, slug)); CREATE TABLE tags (tag text PRIMARY KEY)`)
	v := db.Serve("--config", namedFile(t, "vacancy.toml", `default-namespace = "handles"
		[namespaces.emails]
		kind = "email"
		tables = [{ table = "people", column = "email" }]
		[namespaces.handles]
		tables = [{ table = "people", column = "name" }]
		[namespaces.projects]
		tables = [{ table = "projects", column = "slug", scope-column = "org" }]
		[namespaces.tags]
		tables = [{ table = "tags", column = "tag" }]`))
	v.AwaitFleet(1)
	b := newBrowser(t)

	b.story("the live check says where a name is taken", v.API, func(t *testing.T, b *browser) {
		choose := func(namespace string) {
			b.eval(`(namespace.value = "` + namespace + `", namespace.dispatchEvent(new Event("input")))`)
		}
		b.write("#name", "alice")
		b.see("#verdict", "“alice” is taken in handles")
		choose("tags")
		b.see("#verdict", "“alice” is available in tags")
		choose("projects")
		b.see("#scope-field", "a value of org, a UUID")
		choose("emails")
		b.see("#answer", "Names in emails are private", "has no token", "public = true")
		rig.Must(t, rig.Expect(b.text("#unlock") == "", "it asks for a token"))
	})

	b.story("an outage of Postgres is one incident, with its cause and cure", v.Admin, func(_ *testing.T, b *browser) {
		b.see("#incidents-note", "since this process started")
		b.see("#state", "Healthy")
		start := db.Halt(syscall.SIGINT)
		b.see("#banner", "Failing", "Postgres is down, or has cut the connection. Check that Postgres is running")
		b.see("#nodes", "is held up, since Postgres is down")
		b.see("#namespace-states", "handles Failing", "tags Failing")
		b.see("#incidents", "so far")
		const began = `document.querySelector("#incidents b").innerText.split(",")[0]`
		outage := b.eval(began)
		start()
		b.see("#state", "Healthy")
		b.until(`[...document.querySelectorAll("#incidents li")].filter((li) => li.innerText.includes("` + outage + `")).length === 1`)
	})
}
