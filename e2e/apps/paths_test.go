package apps_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
)

func post(t *testing.T, address string, body map[string]string, headers ...string) rig.Response {
	text, err := json.Marshal(body)
	rig.Must(t, err)
	return rig.Fetch(t, http.MethodPost, address, string(text), headers...)
}

func betterAuthPaths(s *site) {
	t := s.t
	signUp := func(mode, name, shown string) rig.Response {
		body := map[string]string{"username": name, "name": "N", "email": mode + name + "@example.org", "password": "long enough"}
		if shown != "" {
			body["displayUsername"] = shown
		}
		return post(t, s.base+mode+"/sign-up/email", body)
	}
	bearer := []string{"Authorization", "Bearer " + signUp("with", "bearer", "").Header.Get("Set-Auth-Token")}
	update := func(field, name string) rig.Response {
		return post(t, s.base+"with/update-user", map[string]string{field: name}, bearer...)
	}
	byCode := func(name string) rig.Response {
		post(t, s.base+"with/email-otp/send-verification-otp", map[string]string{"email": name + "@example.net", "type": "sign-in"})
		return post(t, s.base+"with/sign-in/email-otp", map[string]string{"email": name + "@example.net", "otp": "123456", "username": name})
	}
	for i, refused := range []rig.Response{
		update("username", "paypa1"), update("username", "admin"), update("displayUsername", "paypal"), update("displayUsername", "paypal\u202e"),
		update("displayUsername", strings.Repeat("x", 2<<20)), byCode("admin"),
		signUp("with", "rewritten", ""), signUp("with", "rewritten.late", ""), signUp("with", "harmless1", "paypal"),
	} {
		if refused.Status != http.StatusBadRequest || !strings.Contains(refused.Body, "not available") {
			t.Errorf("refusal %d got %d %.200s", i, refused.Status, refused.Body)
		}
	}
	for i, allowed := range []rig.Response{update("displayUsername", "BeaRer"), update("username", "bear_er"), byCode("coded"), signUp("off", "a1ice", "")} {
		if allowed.Status != http.StatusOK {
			t.Errorf("change %d got %d %s", i, allowed.Status, allowed.Body)
		}
	}
	answer := post(t, s.base+"with/is-username-available", map[string]string{"username": "paypa1"})
	rig.Must(t, rig.Expect(answer.Header.Get("X-After") == "ran", answer))
	checkFromWorkerd(s)
}

func checkFromWorkerd(s *site) {
	t, port := s.t, rig.Port(s.t)
	config := filepath.Join(s.dir, "workerd.capnp")
	rig.Must(t, os.WriteFile(config, fmt.Appendf(nil, `using Workerd = import "/workerd/workerd.capnp";
		const config :Workerd.Config = (sockets = [(name = "http", address = "%s", service = "main")], services = [
		  (name = "internet", external = (address = "%s", http = ())),
		  (name = "main", worker = (compatibilityDate = "2024-09-01", bindings = [(name = "VACANCY_URL", text = "http://%[2]s")], modules = [
		    (name = "worker.mjs", esModule = embed "worker.mjs"), (name = "client.js", esModule = embed "node_modules/vacancy-check/client.js")]))]);`,
		rig.Address(port), s.api), 0o600))
	rig.NewProcess(t, packed(t, s.dir, "node_modules/@cloudflare/workerd-*/bin/workerd"), []string{"serve", config}, rig.Listening(port)).Start()
	var requests sync.WaitGroup
	for i := range 60 {
		requests.Go(func() {
			name, want := []string{"abandoned", "paypal", "nobody"}[i%3], []string{"left", "taken", "available"}[i%3]
			if got, err := rig.Send(http.MethodGet, "http://"+rig.Address(port)+"/"+name, ""); err != nil || got.Body != want {
				t.Errorf("under workerd, %s got %+v, %v", name, got, err)
			}
		})
	}
	requests.Wait()
}

func djangoPaths(s *site, python string) {
	manage := func(args ...string) { run(s.t, s.dir, slices.Concat(s.env, []string{python, "app.py"}, args)...) }
	manage("makemigrations", "teams")
	manage("migrate")
	manage("makemigrations", "--check")
	migration, err := os.ReadFile(filepath.Join(s.dir, "teams/migrations/0001_initial.py"))
	rig.Must(s.t, err)
	rig.Must(s.t, rig.Expect(!strings.Contains(string(migration), "secret"), string(migration)))
	manage("shell", "-c", "import paths")
	manage("test", "teams", "--noinput")
}
