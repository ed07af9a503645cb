package e2e

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"github.com/vacancy/vacancy/internal/rig"
)

// form serves the manual's form on an origin of its own, under a strict policy, with
// the API at api. What it submits comes back as the page.
func form(t *testing.T, api string) string {
	t.Helper()
	page := strings.ReplaceAll(rig.Documented(t, "../docs/field.md", "<script"), "https://names.example.com/", api)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.Header().Set("Content-Security-Policy",
			fmt.Sprintf("default-src 'none'; img-src 'self'; script-src %[1]s; connect-src %[1]s; require-trusted-types-for 'script'", api))
		if r.Method == http.MethodPost {
			fmt.Fprint(w, "<h1>Got ", url.QueryEscape(r.FormValue("username")))
		} else {
			fmt.Fprint(w, "<!doctype html>", page)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestTheFieldInAFormOnAnotherOrigin(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t)
	db.Do(`CREATE TABLE t (id int PRIMARY KEY, name text UNIQUE); INSERT INTO t VALUES (7, 'alice')`)
	v := db.Serve("--table", "t", "--column", "name", "--id-column", "id", "--min-length", "2", "--checker", "postgres", "--cors-origin", "*", "--no-page")
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	fmt.Fprint(packer, rig.Fetch(t, http.MethodGet, v.API+"/vacancy-field.js", "").Body)
	if rig.Must(t, packer.Close()); packed.Len() >= 7000 {
		t.Errorf("the script is %d bytes gzipped", packed.Len())
	}
	var asked, refusals sync.Map // by name and route
	var abandoned atomic.Bool
	address := form(t, relay(t, v.API, func(w http.ResponseWriter, r *http.Request) bool {
		name := r.URL.Query().Get("name")
		asked.Store(name, true)
		if name == "slow" {
			<-r.Context().Done()
			abandoned.Store(true)
			return false
		}
		status, refused := refusals.Load(r.URL.Path)
		if refused {
			w.Header().Set("Access-Control-Allow-Origin", "*")
			w.Header().Set("Access-Control-Expose-Headers", "Retry-After")
			w.Header().Set("Retry-After", "2")
			http.Error(w, "<h1>No", status.(int))
		}
		return !refused
	}))
	b := newBrowser(t)
	const message, field, valid = ".vacancy-message", `document.querySelector("vacancy-field")`, `document.forms[0].checkValidity()`
	wasAsked := func(name string) bool { _, ok := asked.Load(name); return ok }

	b.story("a taken name blocks the form, and a suggestion frees it", address, func(t *testing.T, b *browser) {
		b.eval(`document.addEventListener("vacancy", (event) => window.told = event.detail)`)
		b.write("input", "alice")
		b.see(message, "“alice” is taken")
		b.until(`!` + valid + ` && told.result.status === "taken" && ` + field + `.dataset.state === "taken"`)
		b.until(`document.getElementById(document.activeElement.getAttribute("aria-describedby")).role === "status" && document.activeElement.ariaInvalid`)
		b.suggestions("alice")
		suggestion := b.text(".vacancy-suggestions button")
		b.click(".vacancy-suggestions button")
		b.see(message, "“"+suggestion+"” is available")
		b.do(chromedp.KeyEvent("\r"), chromedp.WaitVisible(chromedp.CSS("h1")))
		rig.Contains(t, b.text("h1"), suggestion)
	})

	b.story("attributes change the question and the words", address, func(_ *testing.T, b *browser) {
		b.eval(field + `.setAttribute("text-too-short", "« {name} » est trop court")`)
		b.write("input", "a")
		b.see(message, "« a » est trop court")
		b.eval(field + `.setAttribute("text-too-short", "„{name}“ ist zu kurz")`)
		b.see(message, "„a“ ist zu kurz")
		b.eval(field + `.setAttribute("text-checking", "Is {name} free?")`)
		b.write("input", "slow")
		b.see(message, "Is slow free?")
		b.write("input", "alice")
		b.see(message, "is taken")
		b.eval(field + `.setAttribute("exclude", "7")`)
		b.see(message, "is available")
		b.eval(field + `.setAttribute("namespace", "none")`)
		b.see(message, "could not be checked")
		b.until(valid)
	})

	b.story("an old verdict does not outlive its value", address, func(_ *testing.T, b *browser) {
		for _, change := range []string{
			`document.forms[0].reset()`,
			`typed.value = "zed", document.body.click()`,
			`typed.readOnly = true, ` + field + `.say("sent", "Sent"), typed.readOnly = false`,
			field + `.remove()`,
		} {
			b.write("input", "alice")
			b.see(message, "is taken")
			b.eval(`(window.typed = document.activeElement, ` + change + `)`)
			b.until(`!typed.validity.customError`)
		}
	})

	b.story("a late reply is dropped", address, func(t *testing.T, b *browser) {
		asked.Clear()
		b.write("input", "slow")
		rig.Eventually(t, "the first check to leave", func() error { return rig.Expect(wasAsked("slow"), "none") })
		b.do(chromedp.KeyEvent("er"))
		b.see(message, "“slower” is available")
		rig.Eventually(t, "the first check to be given up", func() error { return rig.Expect(abandoned.Load(), "still open") })
	})

	b.story("a long paste asks nothing", address, func(t *testing.T, b *browser) {
		b.write("input", "")
		long := strings.Repeat("x", 20_000)
		call(b, input.InsertText, input.InsertTextParams{Text: long})
		b.see(message, "too long")
		rig.Must(t, rig.Expect(!wasAsked(long), "it was asked"))
	})

	b.story("a word that is being composed is checked in a pause, and only once", address, func(_ *testing.T, b *browser) {
		b.write("input", "")
		call(b, input.ImeSetComposition, input.ImeSetCompositionParams{Text: "bobby", SelectionStart: 5, SelectionEnd: 5})
		b.see(message, "“bobby” is available")
		b.eval(`document.addEventListener("vacancy", () => window.again = true)`)
		call(b, input.InsertText, input.InsertTextParams{Text: "bobby"})
		b.until(`!window.again && ` + field + `.dataset.state === "available"`)
	})

	b.story("Enter waits for the answer, but not for long", address, func(t *testing.T, b *browser) {
		b.write("input", "alice\r")
		b.see(message, "is taken")
		b.write("input", "slow\r")
		b.do(chromedp.WaitVisible(chromedp.CSS("h1")))
		rig.Contains(t, b.text("h1"), "Got slow")
	})

	b.story("two fields wait together", address, func(t *testing.T, b *browser) {
		b.write("input", "slow")
		b.eval(field + `.after(` + field + `.cloneNode(true))`)
		b.eval(`(window.tries = 0, addEventListener("submit", () => tries++, true), addEventListener("submit", (event) => (event.preventDefault(), window.sent = true)))`)
		b.do(chromedp.KeyEvent("\r"))
		b.until("window.sent")
		rig.Must(t, rig.Expect(b.eval("tries") == "2", "the form was held more than once"))
	})

	b.story("a rate limit is waited out", address, func(_ *testing.T, b *browser) {
		refusals.Store("/v1/check", http.StatusTooManyRequests)
		refusals.Store("/v1/suggest", http.StatusTooManyRequests)
		b.write("input", "alice")
		b.see(message, "Too many checks. Trying again in 2 s.", "in 1 s.")
		b.until(valid)
		refusals.Delete("/v1/check")
		b.suggestions("Suggestions are delayed")
		refusals.Clear()
		b.see(".vacancy-suggestions button", "alice")
	})

	b.story("a hidden tab tries again when it is shown", address, func(t *testing.T, b *browser) {
		refusals.Store("/v1/check", http.StatusBadGateway)
		b.hide(true)
		b.write("input", "hidden")
		b.see(message, "could not be checked")
		refusals.Clear()
		asked.Clear()
		b.eval(`new Promise((resolve) => setTimeout(resolve, 1300))`) // runs after the retry would have
		rig.Must(t, rig.Expect(!wasAsked("hidden"), "it was asked"))
		b.hide(false)
		b.see(message, "is available")
	})

	b.story("with no answer, the form is sent", address, func(t *testing.T, b *browser) {
		v.Kill()
		b.write("input", "alice")
		b.see(message, "You can still go on")
		b.do(chromedp.KeyEvent("\r"), chromedp.WaitVisible(chromedp.CSS("h1")))
		rig.Contains(t, b.text("h1"), "Got alice")
	})
}
