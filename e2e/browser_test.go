package e2e

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/chromedp"

	"github.com/vacancy/vacancy/internal/rig"
)

// browser is one headless Chromium, used as a person would use it.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func chromiumPath(t *testing.T) string {
	t.Helper()
	for _, name := range []string{"chromium", "google-chrome", "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	t.Fatal("found neither chromium nor google-chrome: run scripts/need chromium")
	return ""
}

// newBrowser starts a browser. An uncaught exception in any of its pages, or
// anything that the content security policy blocks, fails the test.
func newBrowser(t *testing.T) *browser {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(chromiumPath(t)),
		chromedp.WindowSize(1280, 900), chromedp.DisableGPU, chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	for _, flag := range []string{"disable-background-networking", "disable-component-update", "disable-sync", "no-first-run", "disable-quic"} {
		options = append(options, chromedp.Flag(flag, true))
	}
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, cancel := chromedp.NewContext(allocator)
	done := make(chan struct{})
	messages := chromedp.Console(ctx)
	go func() {
		defer close(done)
		for message, err := range messages {
			if err != nil {
				return
			}
			if message.Type == chromedp.ConsoleException || strings.Contains(message.Text, "Content Security Policy") {
				t.Errorf("the page reported: %s", message.Text)
			}
		}
	}()
	t.Cleanup(func() { cancel(); stop(); <-done })
	rig.Must(t, chromedp.Do(ctx))
	return &browser{t, ctx}
}

// story runs a subtest that begins by loading address.
func (b *browser) story(name, address string, tell func(t *testing.T, b *browser)) {
	b.t.Run(name, func(t *testing.T) {
		page := &browser{t, b.ctx}
		page.eval(`(() => { try { sessionStorage.clear() } catch {} })()`) // as in a new tab; a blank page has none
		page.do(chromedp.Navigate(address))
		tell(t, page)
	})
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, rig.Patience)
	defer cancel()
	rig.Must(b.t, chromedp.Do(ctx, steps...))
}

// call sends one command of the browser's protocol.
func call[P, R any](b *browser, command cdp.Command[P, R], params P) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, command, params)
	rig.Must(b.t, err)
}

func (b *browser) click(selector string) {
	b.t.Helper()
	b.do(chromedp.Click(chromedp.CSS(selector)))
}

// write types over whatever a field holds. "\r" is the Enter key.
func (b *browser) write(selector, keys string) {
	b.t.Helper()
	b.do(chromedp.WaitVisible(chromedp.CSS(selector)), chromedp.Focus(chromedp.CSS(selector)))
	b.eval("document.activeElement.select()")
	b.do(chromedp.KeyEvent(keys))
}

// eval returns an expression's value as text, once any promise has settled.
func (b *browser) eval(expression string) string {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, rig.Patience)
	defer cancel()
	value, err := chromedp.Run(ctx, chromedp.Evaluate[string]("Promise.resolve("+expression+").then(String)", chromedp.EvalAwaitPromise))
	rig.Must(b.t, err)
	return value
}

// until waits for an expression to be true.
func (b *browser) until(expression string) {
	b.t.Helper()
	rig.Eventually(b.t, expression, func() error {
		value := b.eval(expression)
		return rig.Expect(value == "true", value)
	})
}

// text returns what a person can read in an element.
func (b *browser) text(selector string) string {
	b.t.Helper()
	return b.eval(fmt.Sprintf(`(e => e?.checkVisibility() ? e.innerText : "")(document.querySelector(%q))`, selector))
}

// see waits until an element shows each of parts.
func (b *browser) see(selector string, parts ...string) {
	b.t.Helper()
	for _, part := range parts {
		rig.Eventually(b.t, fmt.Sprintf("%s to show %q", selector, part), func() error {
			text := b.text(selector)
			return rig.Expect(strings.Contains(text, part), text)
		})
	}
}

// suggestions asks for the field's suggestions, and waits until they show part.
func (b *browser) suggestions(part string) {
	b.t.Helper()
	b.see(".vacancy-more", "Suggestions")
	b.click(".vacancy-more")
	b.see(".vacancy-suggestions", part)
}

// back leaves for another page, and returns by the Back button.
func (b *browser) back(selector string) {
	b.t.Helper()
	b.eval(`setTimeout(() => location.href = "/?body=<h2>Elsewhere</h2>")`)
	b.do(chromedp.WaitVisible(chromedp.CSS("h2")))
	b.eval("setTimeout(() => history.back())")
	rig.Eventually(b.t, "the page to come back", func() error {
		found, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](fmt.Sprintf("Boolean(document.querySelector(%q))", selector)))
		return cmp.Or(err, rig.Expect(found, "not yet"))
	})
}

// hide puts the tab out of sight, or back, as far as its scripts can tell.
func (b *browser) hide(hidden bool) {
	b.t.Helper()
	b.eval(fmt.Sprintf(`(Object.defineProperty(document, "hidden", {value: %t, configurable: true}), document.dispatchEvent(new Event("visibilitychange")))`, hidden))
}

// runModuleTests runs a file of tests beside the page's own modules.
func (b *browser) runModuleTests(file string) {
	b.t.Helper()
	tests, err := os.ReadFile(file)
	rig.Must(b.t, err)
	failures := b.eval(`(async () => {
		const failures = [], load = (name) => import(new URL("page/" + name, location.href));
		const test = (name, ...pair) => {
			const [got, want] = pair.map((value) => JSON.stringify(value));
			if (got !== want) failures.push(name + ": got " + got + ", want " + want);
		};
		` + string(tests) + `
		return failures.join("\n");
	})()`)
	if failures != "" {
		b.t.Error(failures)
	}
}

// relay returns an address that leads to target under a path prefix, as a
// reverse proxy might. meddle sees each request first, and returns whether to
// pass it on.
func relay(t *testing.T, target string, meddle func(http.ResponseWriter, *http.Request) bool) string {
	t.Helper()
	parsed, err := url.Parse(target)
	rig.Must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(parsed)
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	server := httptest.NewServer(http.StripPrefix("/behind", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if meddle(w, r) {
			proxy.ServeHTTP(w, r)
		}
	})))
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	return server.URL + "/behind/"
}
