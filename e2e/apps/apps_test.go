// Package apps_test installs the packed packages into real applications, and compares their verdicts with Vacancy and without.
package apps_test

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/vacancy/vacancy/internal/rig"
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

// app is one application. A mode, such as "own", "with" or "shadow", says how it uses Vacancy.
type app struct {
	install        func(t *testing.T, dir, packs string)
	migrate, start func(dir string, port int) []string
	check, signUp  func(base, mode, name string) bool
	otherPaths     func(*site) // tries each further way to store a name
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
	var users atomic.Int64
	return app{
		otherPaths: betterAuthPaths,
		install: func(t *testing.T, dir, packs string) {
			run(t, dir, "npm", "install", "--prefix", dir, "--ignore-scripts", "--no-audit", "better-auth", "pg", "workerd", packed(t, packs, "*.tgz"))
		},
		migrate: func(dir string, _ int) []string { return []string{"node", dir + "/app.mjs", "migrate"} },
		start:   func(dir string, port int) []string { return []string{"node", dir + "/app.mjs", fmt.Sprint(port)} },
		check: func(base, mode, name string) bool {
			return available(t, post(t, base+mode+"/is-username-available", map[string]string{"username": name}))
		},
		signUp: func(base, mode, name string) bool {
			body := map[string]string{"username": name, "name": "N", "email": fmt.Sprint(users.Add(1), "@example.com"), "password": "long enough"}
			response := post(t, base+mode+"/sign-up/email", body)
			if response.Status == http.StatusOK {
				// Saving a profile with its own name must work too.
				cookie, _, _ := strings.Cut(response.Header.Get("Set-Cookie"), ";")
				saved := post(t, base+mode+"/update-user", map[string]string{"username": name}, "Cookie", cookie, "Origin", strings.TrimSuffix(base, "/"))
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
		start: func(dir string, port int) []string {
			return []string{python, dir + "/app.py", "runserver", "--noreload", rig.Address(port)}
		},
		check: form("check"), signUp: form("signup"), otherPaths: func(s *site) { djangoPaths(s, python) },
	}
}

// site is an application that is running, on a database that holds the names in stored.
type site struct {
	app
	t         *testing.T
	db        *rig.Database
	dir, base string
	env       []string
	server    *rig.Process
	vacancy   *rig.Vacancy
	api       string
}

// serve starts Vacancy in place of any that is running, on the file from init, with its look-alikes replaced by other settings.
func (s *site) serve(settings string, flags ...string) {
	if s.vacancy != nil {
		s.vacancy.Terminate()
	}
	text, err := os.ReadFile(filepath.Join(s.dir, "vacancy.toml"))
	rig.Must(s.t, err)
	config := filepath.Join(s.dir, "edited.toml")
	rig.Must(s.t, os.WriteFile(config, []byte(strings.Replace(string(text), lookalikes, settings, 1)), 0o600))
	s.vacancy = s.db.Serve(append(flags, "--config", config, "--listen", s.api)...)
	s.vacancy.API = "http://" + s.api
	s.vacancy.AwaitFleet(1)
}

const lookalikes = `lookalikes = ["letters", "separators"]`

func (s *site) agrees() {
	before, verdicts := s.vacancy.Metric("vacancy_checks_total"), map[bool]int{}
	for _, name := range hard {
		own := s.check(s.base, "own", name)
		verdicts[own]++
		if s.check(s.base, "with", name) != own || s.check(s.base, "shadow", name) != own {
			s.t.Errorf("%.40q: the application says %t, and with Vacancy it does not", name, own)
		}
	}
	asked := s.vacancy.Metric("vacancy_checks_total") - before
	if log := s.server.Log(); strings.Contains(log, "Vacancy ") || asked < float64(2*verdicts[true]) || verdicts[true] == 0 {
		s.t.Errorf("Vacancy answered %.0f checks, and the application logged:\n%s", asked, log)
	}
}

func (s *site) holdsUnderARateLimit() {
	var attempts sync.WaitGroup
	for i := range 50 {
		attempts.Go(func() {
			s.check(s.base, "with", "paypa1")
			if s.signUp(s.base, "with", "paypa1") {
				s.t.Error("an imitation got an account")
			}
		})
		if i%10 == 9 {
			time.Sleep(300 * time.Millisecond) // so that they come in waves
		}
	}
	rig.Eventually(s.t, "an honest signup", func() error { return rig.Expect(s.signUp(s.base, "with", "honest"), "a refusal") })
	attempts.Wait()
	rig.Contains(s.t, s.server.Log(), "Vacancy could not check")
}

func TestRealApplicationsAgreeWithVacancyAndOutliveIt(t *testing.T) {
	packs := t.TempDir()
	run(t, "../..", "scripts/pack", packs)
	for name, newApp := range map[string]func(*testing.T) app{"better-auth": betterAuth, "django": django} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := &site{app: newApp(t), t: t, dir: t.TempDir(), db: rig.NewDatabase(t, "LOCALE_PROVIDER icu ICU_LOCALE 'en'"), api: rig.Address(rig.Port(t))}
			rig.Must(t, os.CopyFS(s.dir, os.DirFS("testdata/"+name)))
			rig.Must(t, os.WriteFile(filepath.Join(s.dir, "reserved.txt"), []byte("admin\n"), 0o600))
			s.install(t, s.dir, packs)
			_, databaseURL := s.db.NewRole("SUPERUSER") // whose URL has its password in it
			port := rig.Port(t)
			s.env, s.base = []string{"env", "DATABASE_URL=" + databaseURL, "VACANCY_URL=http://" + s.api, "no_proxy=127.0.0.1"}, "http://"+rig.Address(port)+"/"
			run(t, s.dir, append(s.env, s.migrate(s.dir, port)...)...)
			s.db.Run("init", "--output", filepath.Join(s.dir, "vacancy.toml")).Want(0, "handles")
			s.serve("")
			s.server = rig.NewProcess(t, "env", slices.Concat(s.env[1:], s.start(s.dir, port)), rig.Listening(port))
			s.server.Start()
			for _, name := range stored {
				s.signUp(s.base, "with", name)
			}
			s.vacancy.Holds("12345")
			s.agrees()

			s.serve(lookalikes + "\nreserved-file = 'reserved.txt'")
			if s.check(s.base, "with", "PayPaI") || s.signUp(s.base, "with", "paypa1") || s.signUp(s.base, "with", "admin") {
				t.Error("a look-alike or a reserved name was let in")
			}
			s.otherPaths(s)
			if !s.signUp(s.base, "shadow", "pay_pal") || !s.signUp(s.base, "review", "pay.pal") {
				t.Error("a look-alike was refused in shadow, or though a hook accepts it")
			}
			rig.Contains(t, s.server.Log(), "Vacancy disagrees", "lookalike")

			s.serve(lookalikes, "--rate-limit", "2")
			s.holdsUnderARateLimit()
			s.serve(lookalikes, "--api-token", "another")
			rig.Must(t, rig.Expect(!s.signUp(s.base, "with", "tokenless"), "an account"))
			rig.Contains(t, s.server.Log(), "token is missing or wrong")

			s.vacancy.Kill()
			if s.check(s.base, "with", "ALICE") || !s.signUp(s.base, "with", "latecomer") || s.signUp(s.base, "closed", "too.late") {
				t.Error("without Vacancy, the application did not go on as it was told to")
			}
			rig.Contains(t, s.server.Log(), "Vacancy gave no answer", "to review: latecomer")
			if name == "django" {
				rig.Contains(t, rig.Fetch(t, http.MethodGet, s.base+"live?name=ALICE", "").Body, `["taken", "taken"]`)
			}
		})
	}
}
