package e2e

import (
	"cmp"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/names/verdict"
)

type composeService struct {
	Build       any
	Command     []string
	Environment map[string]string
	Ports       []string
	Volumes     []string
	Restart     string
	Healthcheck struct{ Test []string }
}

type composeFile struct {
	Services map[string]composeService
	Configs  map[string]struct{ Content string }
}

func readRepoFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile("../" + path)
	rig.Must(t, err)
	return string(text)
}

// readCompose fills in ${NAME:-default} as Compose would, given variables.
func readCompose(t *testing.T, variables map[string]string) (file composeFile) {
	t.Helper()
	text := os.Expand(readRepoFile(t, "docker-compose.yml"), func(reference string) string {
		name, fallback, _ := strings.Cut(reference, ":-")
		return cmp.Or(variables[name], fallback)
	})
	rig.Must(t, yaml.Unmarshal([]byte(text), &file))
	return file
}

// composeFleet is the Compose file's Vacancy services, as plain processes.
type composeFleet struct {
	composeFile
	t       *testing.T
	backing []string // pairs of an address in the file and its stand-in
	servers map[string]*rig.Vacancy
}

func startCompose(t *testing.T, checker string) *composeFleet {
	t.Helper()
	redisURL := os.Getenv("VACANCY_TEST_REDISBLOOM_URL")
	if checker != "redisbloom" {
		redisURL = rig.NewRedis(t).URL
	} else if redisURL == "" {
		t.Skip("no server with RedisBloom is named")
	}
	f := &composeFleet{t: t, servers: map[string]*rig.Vacancy{}, composeFile: readCompose(t, map[string]string{
		"VACANCY_CHECKER": checker, "VACANCY_USERS": "1000", "VACANCY_ADMIN_TOKEN": "another-token", "VACANCY_RATE_LIMIT": "100000",
	})}
	postgres := f.Services["postgres"]
	var settings []string
	for _, arg := range postgres.Command[1:] {
		if arg != "-c" {
			settings = append(settings, arg)
		}
	}
	user, password := postgres.Environment["POSTGRES_USER"], postgres.Environment["POSTGRES_PASSWORD"]
	f.backing = []string{
		"postgres://" + user + ":" + password + "@postgres:5432/" + user + "?sslmode=disable", rig.NewCluster(t, settings...).URL,
		"nats://nats:4222", rig.NewNATS(t).URL,
		"redis://redis:6379", redisURL,
	}
	for _, name := range []string{"migrate", "seed"} {
		cmd := exec.Command(rig.Binary(t), f.Services[name].Command...)
		cmd.Env = f.environment(name)
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", name, err, out)
		}
	}
	for name, service := range f.Services {
		if service.Build != nil && service.Command[0] == "serve" {
			f.serve(name)
		}
	}
	return f
}

// environment ends the test rather than let a process use an address that has no stand-in.
func (f *composeFleet) environment(service string, addresses ...string) (env []string) {
	rewrite := strings.NewReplacer(append(addresses, f.backing...)...)
	for name, value := range f.Services[service].Environment {
		rewritten := rewrite.Replace(value)
		if rewritten == value && (strings.HasSuffix(name, "_URL") || strings.HasSuffix(name, "_LISTEN")) {
			f.t.Fatalf("%s: %s=%s leads to no service of the file", service, name, value)
		}
		env = append(env, name+"="+rewritten)
	}
	return env
}

// serve starts a service, and waits until its own health check passes.
func (f *composeFleet) serve(name string) {
	service := f.Services[name]
	public, private := rig.Address(rig.Port(f.t)), rig.Address(rig.Port(f.t))
	v := &rig.Vacancy{API: "http://" + public, Admin: "http://" + private}
	v.Process = rig.NewProcess(f.t, rig.Binary(f.t), service.Command, func() error {
		check := exec.Command(rig.Binary(f.t), service.Healthcheck.Test[2:]...) // after CMD and vacancy
		check.Env = v.Env
		return check.Run()
	})
	v.Env = f.environment(name, "0.0.0.0:8080", public, "0.0.0.0:8081", private)
	v.Start()
	f.servers[name] = v
}

// adminToken is the one that Prometheus is given.
func (f *composeFleet) adminToken() string { return f.Configs["admin-token"].Content }

func TestComposeServesWithEveryChecker(t *testing.T) {
	t.Parallel()
	for _, checker := range shortened(1, []string{"memory", "redis", "redisbloom", "postgres"}) {
		t.Run(checker, func(t *testing.T) {
			f := startCompose(t, checker)
			first, second := f.servers["api-1"], f.servers["api-2"]
			if checker != "postgres" {
				first.CatchUp()
			}
			response, err := first.Signup("composed")
			rig.Must(t, cmp.Or(err, rig.Expect(response.Status == http.StatusCreated, response)))
			if checker == "postgres" {
				second.Await("composed", verdict.Taken, verdict.NoFilter)
			} else {
				second.Holds("composed")
			}
			rig.Eventually(t, "a healthy fleet", func() error {
				status := f.servers["worker"].Command("status", "--admin-token", f.adminToken())
				return rig.Expect(status.Code == 0 && strings.Contains(status.Stdout, "api-1") && strings.Contains(status.Stdout, "api-2"), status)
			})
		})
	}
}

func TestComposeIsPrivateAndWatched(t *testing.T) {
	for name, service := range readCompose(t, nil).Services {
		for _, port := range service.Ports {
			if !strings.HasPrefix(port, "127.0.0.1:") {
				t.Errorf("%s publishes %s beyond loopback", name, port)
			}
		}
		if service.Restart != "" && len(service.Healthcheck.Test) == 0 {
			t.Errorf("%s has no health check", name)
		}
		for _, volume := range service.Volumes {
			if path, _, _ := strings.Cut(volume, ":"); strings.HasPrefix(path, ".") {
				_, err := os.Stat("../" + path)
				rig.Must(t, err)
			}
		}
	}
}
