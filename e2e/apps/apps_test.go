// Package apps_test installs the packed packages into real applications, and compares their verdicts with Vacancy and without.
package apps_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/names/verdict"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }

// Each application signs up those of stored that it allows.
var stored = []string{"alice", "Bob.Smith", "carol_1", "MIXEDcase", "paypal", "zoë", "straße", "İstanbul", "ΟΔΥΣΣΕΥΣ", "иван", "a+b@c", "ﬁnn", "12345"}

var hard = []string{
	"alice", "Alice", "ALICE", " alice", "alice ", "alice\n", "\talice", "alice.", "alice2", "al", "a", "", " ", "ａｌｉｃｅ", "ali\u200bce", "аlice",
	"bob.smith", "BOB.SMITH", "bob_smith", "bob smith", "bob-smith", "carol_1", "carol%1", "carol_%", "carolx1", "mixedcase", "MixedCase",
	"zoë", "ZOË", "zoe\u0308", "zoe", "straße", "STRASSE", "strasse", "STRAẞE", "İstanbul", "istanbul", "ISTANBUL", "ıstanbul", "οδυσσευς",
	"οδυσσευσ", "ИВАН", "a+b@c", "A+B@C", "finn", "ﬁnn", "FINN", "12345", "１２３４５", "'; DROP TABLE users; --", "<b>x</b>", "a\x00b", "😀😀😀",
	"null", "\u212aelvin", strings.Repeat("a", 30), strings.Repeat("a", 31), strings.Repeat("a", 150), strings.Repeat("a", 151), strings.Repeat("a", 3000),
}

// app is one application. Each mode is "own", "with" or "shadow".
type app struct {
	install        func(t *testing.T, dir, packs string)
	migrate, serve func(dir string, port int) []string
	check, signUp  func(base, mode, name string) bool
}

func run(t *testing.T, dir string, command ...string) {
	t.Helper()
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v:\n%s", command, err, out)
	}
}

func packed(t *testing.T, packs, pattern string) string {
	found, _ := filepath.Glob(filepath.Join(packs, pattern))
	rig.Must(t, rig.Expect(len(found) == 1, found))
	return found[0]
}

func available(t *testing.T, response rig.Response) bool {
	rig.Must(t, rig.Expect(response.Status < http.StatusInternalServerError, response))
	return strings.Contains(strings.ReplaceAll(response.Body, " ", ""), `"available":true`)
}

func betterAuth(t *testing.T) app {
	post := func(address string, body map[string]string, headers ...string) rig.Response {
		text, err := json.Marshal(body)
		rig.Must(t, err)
		return rig.Fetch(t, http.MethodPost, address, string(text), append(headers, "Content-Type", "application/json")...)
	}
	var users int
	return app{
		install: func(t *testing.T, dir, packs string) {
			run(t, dir, "npm", "install", "--prefix", dir, "--ignore-scripts", "--no-audit", "better-auth", "pg", packed(t, packs, "*.tgz"))
		},
		migrate: func(dir string, _ int) []string { return []string{"node", dir + "/app.mjs", "migrate"} },
		serve:   func(dir string, port int) []string { return []string{"node", dir + "/app.mjs", fmt.Sprint(port)} },
		check: func(base, mode, name string) bool {
			return available(t, post(base+mode+"/is-username-available", map[string]string{"username": name}))
		},
		signUp: func(base, mode, name string) bool {
			users++
			body := map[string]string{"username": name, "name": "N", "email": fmt.Sprint(users, "@example.com"), "password": "long enough"}
			response := post(base+mode+"/sign-up/email", body)
			if response.Status == http.StatusOK {
				// Saving a profile with its own name must work too.
				cookie, _, _ := strings.Cut(response.Header.Get("Set-Cookie"), ";")
				saved := post(base+mode+"/update-user", map[string]string{"username": name}, "Cookie", cookie, "Origin", strings.TrimSuffix(base, "/"))
				rig.Must(t, rig.Expect(saved.Status == http.StatusOK, saved))
			}
			return response.Status == http.StatusOK
		},
	}
}

func django(t *testing.T) app {
	python, err := filepath.Abs("../../.tools/python/bin/python")
	rig.Must(t, err)
	form := func(action string) func(base, mode, name string) bool {
		return func(base, mode, name string) bool {
			return available(t, rig.Fetch(t, http.MethodGet, base+mode+"/"+action+"?name="+url.QueryEscape(name), ""))
		}
	}
	return app{
		install: func(t *testing.T, dir, packs string) {
			run(t, dir, python, "-m", "pip", "install", "--no-index", "--target", dir, packed(t, packs, "*.whl"))
		},
		migrate: func(dir string, _ int) []string { return []string{python, dir + "/app.py", "migrate"} },
		serve: func(dir string, port int) []string {
			return []string{python, dir + "/app.py", "runserver", "--noreload", rig.Address(port)}
		},
		check: form("check"), signUp: form("signup"),
	}
}

func TestRealApplicationsAgreeWithVacancyAndOutliveIt(t *testing.T) {
	packs := t.TempDir()
	run(t, "../..", "scripts/pack", packs)
	for name, newApp := range map[string]func(*testing.T) app{"better-auth": betterAuth, "django": django} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a, dir, db := newApp(t), t.TempDir(), rig.NewDatabase(t, "LOCALE_PROVIDER icu ICU_LOCALE 'en'")
			rig.Must(t, os.CopyFS(dir, os.DirFS("testdata/"+name)))
			a.install(t, dir, packs)
			_, databaseURL := db.NewRole("SUPERUSER") // whose URL has its password in it
			api, port := rig.Address(rig.Port(t)), rig.Port(t)
			env := []string{"env", "DATABASE_URL=" + databaseURL, "VACANCY_URL=http://" + api, "no_proxy=127.0.0.1"}
			run(t, dir, append(env, a.migrate(dir, port)...)...)
			config := filepath.Join(dir, "vacancy.toml")
			db.Run("init", "--output", config).Want(0, "handles")
			start := func(flags ...string) *rig.Vacancy {
				v := db.Serve(append(flags, "--config", config, "--listen", api)...)
				v.API = "http://" + api
				return v
			}
			v, base := start(), "http://"+rig.Address(port)+"/"
			server := rig.NewProcess(t, "env", append(env[1:], a.serve(dir, port)...), rig.Listening(port))
			server.Start()
			for _, name := range stored {
				a.signUp(base, "with", name)
			}
			rig.Eventually(t, "the last name to arrive", func() error { return rig.Expect(v.Check("12345").Status == verdict.Taken, "not yet") })

			before, verdicts := v.Metric("vacancy_checks_total"), map[bool]int{}
			for _, name := range hard {
				own := a.check(base, "own", name)
				if verdicts[own]++; a.check(base, "with", name) != own || a.check(base, "shadow", name) != own {
					t.Errorf("%.40q: the application says %t, and with Vacancy it does not", name, own)
				}
			}
			asked := v.Metric("vacancy_checks_total") - before
			t.Logf("%d names agree, of which %d are available; Vacancy answered %.0f checks", len(hard), verdicts[true], asked)
			if log := server.Log(); strings.Contains(log, "Vacancy ") || asked < float64(2*verdicts[true]) || verdicts[true] == 0 {
				t.Errorf("Vacancy answered %.0f checks, and the application logged:\n%s", asked, log)
			}

			v.Terminate()
			text, err := os.ReadFile(config)
			rig.Must(t, err)
			alike := strings.Replace(string(text), "[namespaces.handles]\n", "[namespaces.handles]\nlookalikes = [\"letters\"]\n", 1)
			rig.Must(t, os.WriteFile(config, []byte(alike), 0o600))
			v = start()
			if a.check(base, "with", "PayPaI") || a.signUp(base, "with", "paypa1") || !a.signUp(base, "shadow", "paypa1") {
				t.Error("a look-alike was let in, or was refused in shadow")
			}
			rig.Contains(t, server.Log(), "Vacancy disagrees", "lookalike")

			v.Kill()
			if a.check(base, "with", "ALICE") || !a.check(base, "with", "latecomer") || !a.signUp(base, "with", "latecomer") {
				t.Error("without Vacancy, the application did not go on as before")
			}
			rig.Contains(t, server.Log(), "Vacancy gave no answer")
		})
	}
}
