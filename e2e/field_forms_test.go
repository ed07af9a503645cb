package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os/exec"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/vacancy/vacancy/internal/rig"
)

// Parts of the pages that the field is tried in.
const (
	plainForm = `<form method="post"><vacancy-field><input id="name" name="name"></vacancy-field>` +
		`<input id="next" type="password"><button id="send">Send</button></form>`
	reactForm = `<div id="root"></div><script src="/frameworks.js"></script><script>startReact()</script>`
	// lateScript keeps the field's script out until the page calls load().
	lateScript = `<!-- late -->`
	// uncached keeps a page out of the back-forward cache.
	uncached = `<script>addEventListener("unload", () => {})</script>`

	fieldMessage = ".vacancy-message"
	heldBack     = `document.querySelector("#name").validity.customError`
)

// site serves pages on an origin of its own. It returns a function that gives the
// address of a page with some HTML and the field's script. What a page posts comes back as a heading.
func site(t *testing.T, api string) func(body string) string {
	bundle, err := exec.Command("../node_modules/.bin/esbuild", "--bundle", "--minify", "testdata/frameworks.mjs").Output()
	if err != nil {
		t.Fatalf("bundle React and morphdom, which `make node_modules` installs: %v", err)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.HasPrefix(r.URL.Path, "/node_modules/"):
			http.ServeFile(w, r, ".."+r.URL.Path)
		case r.URL.Path == "/frameworks.js":
			fmt.Fprint(w, string(bundle))
		case r.Method == http.MethodPost:
			fmt.Fprint(w, "<h1>Got ", url.QueryEscape(r.FormValue("name")))
		default:
			if strings.Contains(r.FormValue("body"), uncached) {
				w.Header().Set("Cache-Control", "no-store")
			}
			fmt.Fprintf(w, `<!doctype html><meta charset="utf-8"><meta name="viewport" content="width=device-width"><script>
				window.warnings = []; console.warn = (text) => warnings.push(text)
				window.load = () => document.head.append(Object.assign(document.createElement("script"), {src: "%s/vacancy-field.js"}))
				</script>`, api)
			if !strings.Contains(r.FormValue("body"), lateScript) {
				fmt.Fprintf(w, `<script src="%s/vacancy-field.js"></script>`, api)
			}
			fmt.Fprint(w, r.FormValue("body"))
		}
	}))
	t.Cleanup(server.Close)
	return func(body string) string { return server.URL + "/?body=" + url.QueryEscape(body) }
}

func TestTheFieldInOtherPeoplesForms(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t)
	db.Do(`CREATE TABLE t (name text PRIMARY KEY); INSERT INTO t VALUES ('alice'), ('paypal'), ('ada.abbott')`)
	flags := []string{"--table", "t", "--column", "name", "--checker", "postgres", "--name-pattern", `[\w.-]+`}
	v := db.Serve(append(flags, "--cors-origin", "*", "--lookalikes", "letters")...)
	page, b := site(t, v.API), newBrowser(t)
	taken := func(b *browser) {
		b.write("#name", "alice")
		b.see(fieldMessage, "“alice” is taken")
	}

	b.story("Back restores the text with no event", page(plainForm+uncached), func(_ *testing.T, b *browser) {
		taken(b)
		b.eval("window.before = true")
		b.back("#name")
		b.see(fieldMessage, "“alice” is taken")
		b.until("!window.before && " + heldBack)
	})

	b.story("React changes what was typed, sets the value, and undoes a reset", page(reactForm), func(_ *testing.T, b *browser) {
		b.write("#name", "ada.abbott-")
		b.see(fieldMessage, "“ada.abbott” is taken")
		b.eval("document.forms[0].reset()")
		b.see(fieldMessage, "“ada.abbott” is taken")
		b.until(heldBack)
		b.write("#title", "Fresh")
		b.see(fieldMessage, "“fresh” is available")
		b.write("#title", "Alice")
		b.suggestions("alice")
		b.click(".vacancy-suggestions button")
		b.see(fieldMessage, "is available")
	})

	b.story("a reset clears the verdict only with the text", page(plainForm), func(t *testing.T, b *browser) {
		taken(b)
		b.eval(`document.forms[0].addEventListener("reset", (event) => event.preventDefault(), {once: true}), document.forms[0].reset()`)
		rig.Must(t, rig.Expect(b.eval(heldBack) == "true", b.text(fieldMessage)))
		b.eval(`document.forms[0].reset()`)
		b.until(`!` + heldBack + ` && document.querySelector(".vacancy-message").textContent === ""`)
	})

	b.story("in a shadow root", page(`<div id="host"><template shadowrootmode="open">`+plainForm+`</template></div>`), func(_ *testing.T, b *browser) {
		b.eval(`(window.inner = host.shadowRoot, inner.querySelector("#name").focus())`)
		b.do(chromedp.KeyEvent("alice\r"))
		b.until(`inner.querySelector("#name").validity.customError`)
		b.eval(`inner.querySelector("form").reset()`)
		b.until(`inner.querySelector(".vacancy-message").textContent === "" && inner.querySelector("form").checkValidity()`)
	})

	b.story("the page's validator clears the validity just in time", page(plainForm), func(t *testing.T, b *browser) {
		taken(b)
		b.eval(`send.onclick = () => document.querySelector("#name").setCustomValidity("")`)
		b.eval(`document.forms[0].onsubmit = () => { window.sent = true }`)
		b.click("#send")
		rig.Must(t, rig.Expect(b.eval("!window.sent && "+heldBack) == "true", "it was sent"))
	})

	b.story("morphdom redraws the form", page(plainForm+`<script src="/frameworks.js"></script>`), func(_ *testing.T, b *browser) {
		taken(b)
		b.suggestions("alice")
		b.eval(fmt.Sprintf("morphdom(document.forms[0], %q)", strings.Replace(plainForm, `name="name"`, `name="name" value="alice"`, 1)))
		b.see("vacancy-field[data-state=taken]", "“alice” is taken", "Free instead")
		b.eval(fmt.Sprintf("morphdom(document.forms[0], %q)", plainForm))
		b.until("!" + heldBack)
	})

	b.story("suggestions move nothing, and take no key unasked", page(plainForm), func(t *testing.T, b *browser) {
		const place = `JSON.stringify(next.getBoundingClientRect())`
		before := b.eval(place)
		taken(b)
		b.see(".vacancy-more", "Suggestions")
		rig.Must(t, rig.Expect(b.eval(place) == before && b.text(".vacancy-suggestions") == "", b.eval(place)))
		b.do(chromedp.KeyEvent("\t"))
		b.until(`document.activeElement === next`)
		b.do(chromedp.Focus(chromedp.CSS("#name")), chromedp.KeyEvent(kb.ArrowDown), chromedp.KeyEvent("\r"))
		b.see(fieldMessage, "is available")
		const held = `document.activeElement.dispatchEvent(new KeyboardEvent("keydown", {key: "Enter", repeat: true, bubbles: true, cancelable: true}))`
		rig.Must(t, rig.Expect(b.eval(held) == "false", "a held Enter would submit"))
	})

	narrow := strings.Replace(plainForm, `name="name"`, `name="name" maxlength="6" pattern="[a-z]+"`, 1)
	b.story("suggestions fit the input", page(narrow), func(_ *testing.T, b *browser) {
		taken(b)
		b.suggestions("Free instead")
		b.until(`[...document.querySelectorAll(".vacancy-suggestions button")].every((button) => /^[a-z]{1,6}$/.test(button.textContent))`)
	})

	wrapped := `<form><label>Username <vacancy-field><input id="name"></vacancy-field></label></form>`
	b.story("inside a label, on a phone", page(wrapped), func(_ *testing.T, b *browser) {
		call(b, emulation.SetDeviceMetricsOverride, emulation.SetDeviceMetricsOverrideParams{Width: 320, Height: 600, Mobile: true})
		b.write("#name", strings.Repeat("w", 200))
		b.see(fieldMessage, "is available")
		b.until(`document.querySelector("#name").ariaLabel === "Username" && document.documentElement.scrollWidth <= 320`)
	})

	b.story("it says what was checked, and shows no pattern", page(plainForm), func(t *testing.T, b *browser) {
		b.write("#name", "bobby ")
		b.see(fieldMessage, "“bobby” is available (checked without the spaces around it)")
		b.write("#name", "paypa1")
		b.see(fieldMessage, "“paypa1” looks too much like “paypal”")
		b.write("#name", "a!")
		b.see(fieldMessage, "not allowed")
		rig.Must(t, rig.Expect(!strings.Contains(b.text(fieldMessage), "["), b.text(fieldMessage)))
	})

	strict := db.Serve(append(flags, "--cors-origin", "*", "--trim=false", "--name-pattern-message", "use letters and digits")...)
	at := func(api, attributes string) string {
		return page(strings.Replace(plainForm, "<vacancy-field", fmt.Sprintf("<vacancy-field url=%q %s", api, attributes), 1))
	}
	b.story("an application that does not trim", at(strict.API, ""), func(_ *testing.T, b *browser) {
		b.write("#name", "bobby ")
		b.see(fieldMessage, "“bobby ” is not valid: use letters and digits")
	})

	closed, guarded := db.Serve(flags...), db.Serve(append(flags, "--cors-origin", "*", "--api-token", "secret")...)
	for reason, address := range map[string]string{
		"--cors-origin http://": at(closed.API, ""), "token": at(guarded.API, ""), "namespace": at(v.API, `namespace="wrong"`),
		"does not answer": at("http://"+rig.Address(rig.Port(t)), ""),
		"a proxy":         at(relay(t, "http://"+rig.Address(rig.Port(t)), func(http.ResponseWriter, *http.Request) bool { return true }), ""),
	} {
		b.story("the console names "+reason, address, func(_ *testing.T, b *browser) {
			b.write("#name", "bobby")
			b.until(fmt.Sprintf("warnings.some((text) => text.includes(%q))", reason))
		})
	}
	rig.Contains(t, closed.Log(), "--cors-origin", "origin=http://127.0.0.1:")
}

func TestAHungServerDoesNotHoldUpTheManualsPage(t *testing.T) {
	t.Parallel()
	hung := relay(t, "http://"+rig.Address(rig.Port(t)), func(_ http.ResponseWriter, r *http.Request) bool {
		<-r.Context().Done()
		return false
	})
	b := newBrowser(t)
	b.eval(fmt.Sprintf("setTimeout(() => location.href = %q)", form(t, hung)))
	b.do(chromedp.WaitVisible(chromedp.CSS("#username")))
	b.until(`performance.getEntriesByType("navigation")[0].domContentLoadedEventEnd > 0`)
}
