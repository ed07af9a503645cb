package e2e

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/vacancy/vacancy/internal/rig"
)

func TestTheFieldKnowsWhoseTextItHolds(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t)
	db.Do(`CREATE TABLE t (name text PRIMARY KEY); INSERT INTO t VALUES ('alice'), ('carol')`)
	v := db.Serve("--table", "t", "--column", "name", "--checker", "postgres", "--cors-origin", "*")
	page, b := site(t, v.API), newBrowser(t)
	refused := func(b *browser, name string) {
		b.t.Helper()
		b.see(fieldMessage, "“"+name+"” is taken")
		b.until(heldBack)
	}
	sends := func(b *browser, name string) {
		b.t.Helper()
		b.click("#send")
		b.do(chromedp.WaitVisible(chromedp.CSS("h1")))
		rig.Contains(b.t, b.text("h1"), "Got "+name)
	}
	profile := func(attributes, name string) string {
		return page(strings.NewReplacer("<vacancy-field", "<vacancy-field "+attributes, `name="name"`, `name="name" value=`+name).Replace(plainForm))
	}

	b.story("React remounts the field, and restores it after Back", page(reactForm+uncached), func(_ *testing.T, b *browser) {
		b.write("#name", "alice")
		refused(b, "alice")
		b.eval(`(document.querySelector("vacancy-field").old = window.before = true, remount())`)
		b.until(`!document.querySelector("vacancy-field").old`)
		refused(b, "alice")
		b.back("#name")
		refused(b, "alice")
		b.until("!window.before")
	})

	b.story("the script comes after the visitor has typed", page(reactForm+lateScript), func(_ *testing.T, b *browser) {
		b.write("#name", "alice")
		b.eval("load()")
		refused(b, "alice")
	})

	b.story("a profile keeps its name", profile("", "carol"), func(t *testing.T, b *browser) {
		b.click("#next")
		rig.Must(t, rig.Expect(b.text(fieldMessage) == "", b.text(fieldMessage)))
		b.write("#name", "alice")
		refused(b, "alice")
		b.write("#name", "carol")
		b.see(fieldMessage, "“carol” is taken (unless it is yours)")
		sends(b, "carol")
	})

	b.story("also in React, after a remount", page(strings.Replace(reactForm, "startReact()", `startReact("carol")`, 1)), func(_ *testing.T, b *browser) {
		b.write("#name", "alice")
		refused(b, "alice")
		b.eval(`(document.querySelector("vacancy-field").old = true, remount())`)
		b.until(`!document.querySelector("vacancy-field").old`)
		refused(b, "alice")
		b.write("#name", "carol")
		b.see(fieldMessage, "unless it is yours")
		sends(b, "carol")
	})

	b.story("and does so after its owner has signed up, or tried to, in this tab", page(plainForm), func(_ *testing.T, b *browser) {
		b.write("#name", "dave")
		sends(b, "dave")
		db.Do("INSERT INTO t VALUES ('dave')")
		b.do(chromedp.Navigate(profile("", "dave")))
		sends(b, "dave")
		b.do(chromedp.Navigate(page(plainForm)))
		b.write("#name", "carol")
		refused(b, "carol")
		b.do(chromedp.Navigate(profile("", "carol")))
		b.see(fieldMessage, "is taken")
		sends(b, "carol")
	})

	b.story("with own, what came with the page is checked", profile(`own="carol"`, "alice"), func(_ *testing.T, b *browser) {
		refused(b, "alice")
		b.write("#name", "carol")
		b.see(fieldMessage, "is available")
	})

	b.story("a page from the back-forward cache asks again", page(plainForm), func(_ *testing.T, b *browser) {
		b.write("#name", "erin")
		b.see(fieldMessage, "is available")
		b.eval("window.before = true")
		db.Do("INSERT INTO t VALUES ('erin')")
		b.back("#name")
		refused(b, "erin")
		b.until("window.before")
	})

	const blank = `((field) => field.innerText === "" && !field.querySelector("input").ariaInvalid && field.dataset.state === "idle")`
	b.story("a copy of a row has its own message", page(plainForm), func(_ *testing.T, b *browser) {
		b.write("#name", "alice")
		b.suggestions("alice")
		b.eval(`(window.row = document.querySelector("vacancy-field"), window.copy = row.cloneNode(true), copy.querySelector("input").value = "", row.after(copy))`)
		b.until(blank + `(copy) && copy.querySelector("p").id !== row.querySelector("p").id`)
		refused(b, "alice")
	})

	boosted := `<script src="/node_modules/htmx.org/dist/htmx.min.js"></script>` + plainForm + `<a hx-boost="true" href="/?body=<h2>Elsewhere</h2>">Leave</a>`
	b.story("htmx restores the markup without the text", page(boosted), func(_ *testing.T, b *browser) {
		b.write("#name", "alice")
		refused(b, "alice")
		b.click("a")
		b.see("h2", "Elsewhere")
		b.eval("history.back()")
		b.until(`document.querySelector("#name")?.value === "" && ` + blank + `(document.querySelector("vacancy-field"))`)
	})
}
