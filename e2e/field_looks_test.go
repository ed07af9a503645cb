package e2e

import (
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/vacancy/vacancy/internal/rig"
)

func TestTheFieldIsAtHomeInAnyForm(t *testing.T) {
	t.Parallel()
	const long = "maximilian.alexander.montgomery"
	db := rig.NewDatabase(t)
	db.Do(`CREATE TABLE t (name text PRIMARY KEY); INSERT INTO t VALUES ('` + long + `')`)
	v := db.Serve("--table", "t", "--column", "name", "--checker", "postgres", "--cors-origin", "*")
	page, b := site(t, v.API), newBrowser(t)
	link := func(file string) string { return `<link rel="stylesheet" href="/node_modules/` + file + `">` }
	group := `<form>` + rig.Documented(t, "../docs/field.md", "input-group") + `<input class="form-control" id="next"></form>`
	for name, form := range map[string]string{
		"plain":        plainForm,
		"wide buttons": `<style>button, input { display: block; width: 100%; box-sizing: border-box; padding: 1em }</style>` + plainForm,
		"Pico":         link("@picocss/pico/css/pico.min.css") + plainForm,
		"Bootstrap":    link("bootstrap/dist/css/bootstrap.min.css") + group,
	} {
		b.story(name, page(form), func(t *testing.T, b *browser) {
			const input, top = "vacancy-field input", "next.getBoundingClientRect().top"
			call(b, emulation.SetDeviceMetricsOverride, emulation.SetDeviceMetricsOverrideParams{Width: 360, Height: 700, Mobile: true})
			b.until(`document.querySelector("vacancy-field").shadowRoot.querySelector("[name]").offsetHeight < 30`)
			before := b.eval(top)
			b.write(input, long)
			b.see(".vacancy-more", "Suggestions")
			rig.Must(t, rig.Expect(b.eval(top) == before, "the form has moved"))

			b.do(chromedp.KeyEvent(kb.ArrowDown))
			b.until(`((all) => all.length > 1 && all[0] === document.activeElement && all.every((one) => {
				const box = one.getBoundingClientRect();
				return box.right <= 360 && document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2) === one;
			}))([...document.querySelectorAll(".vacancy-suggestions button")])`)
			b.do(chromedp.KeyEvent(kb.Escape))
			b.until(`document.activeElement.matches("` + input + `") && ` + top + ` === ` + before)

			b.suggestions("Free instead")
			b.do(chromedp.DoubleClick(chromedp.CSS(".vacancy-suggestions button")))
			b.see(fieldMessage, "is available")
			b.until(`document.activeElement.matches("` + input + `")`)
			if strings.Contains(form, "input-group") {
				b.until(`document.querySelector(".input-group-text").offsetHeight === handle.offsetHeight && getComputedStyle(handle.labels[0]).transform !== "none"`)
			}
		})
	}
}
