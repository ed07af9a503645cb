package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/vacancy/vacancy/internal/rig"
)

var metricName = regexp.MustCompile(`vacancy_\w+`)

func promtool(t *testing.T, stdin string, args ...string) {
	t.Helper()
	cmd := exec.Command("promtool", args...)
	cmd.Stdin = strings.NewReader(stdin)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("promtool %s: %v\n%s", strings.Join(args, " "), err, out)
	}
}

// alertRules returns each alert's expression by its name.
func alertRules(t *testing.T) map[string]string {
	t.Helper()
	var file struct {
		Groups []struct {
			Rules []struct{ Alert, Expr string }
		}
	}
	rig.Must(t, yaml.Unmarshal([]byte(readRepoFile(t, "deploy/prometheus/alerts.yml")), &file))
	rules := map[string]string{}
	for _, rule := range file.Groups[0].Rules {
		rules[rule.Alert] = rule.Expr
	}
	return rules
}

// panelQueries returns the dashboard's queries, with Grafana's variables filled in.
func panelQueries(t *testing.T) (queries []string) {
	t.Helper()
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	rig.Must(t, json.Unmarshal([]byte(readRepoFile(t, "deploy/grafana/dashboards/vacancy.json")), &dashboard))
	variables := strings.NewReplacer("$job", "vacancy", "$__rate_interval", "1m")
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, variables.Replace(target.Expr))
		}
	}
	rig.Must(t, rig.Expect(len(queries) > 0, dashboard))
	return queries
}

func TestEveryAlertIsTestedAndDocumented(t *testing.T) {
	t.Parallel()
	promtool(t, "", "check", "rules", "../deploy/prometheus/alerts.yml")
	promtool(t, "", "test", "rules", "../deploy/prometheus/alerts_test.yml")
	tests, rules := readRepoFile(t, "deploy/prometheus/alerts_test.yml"), readRepoFile(t, "deploy/prometheus/alerts.yml")
	for name := range alertRules(t) {
		// A case that fires is written as a block, and a quiet one on one line.
		if !strings.Contains(tests, "- alertname: "+name+"\n") || !strings.Contains(tests, "{alertname: "+name+",") {
			t.Errorf("%s needs a test in which it fires, and one in which it does not", name)
		}
		if !regexp.MustCompile(`Cure:.*\n( +#.*\n)* +- alert: ` + name + `\n`).MatchString(rules) {
			t.Errorf("%s has no cure in the comment above it", name)
		}
	}
}

// A rule's test proves nothing if it invents a label.
func TestAlertTestsUseOnlyLabelsThatARealProcessExports(t *testing.T) {
	t.Parallel()
	v := rig.NewDatabase(t).Seeded(10).Serve().CatchUp()
	v.AwaitFleet(1)
	series, label := regexp.MustCompile(`(vacancy_\w+)\{([^}]*)\}`), regexp.MustCompile(`(\w+)=`)
	exported := map[string]bool{}
	for _, found := range series.FindAllStringSubmatch(rig.Fetch(t, http.MethodGet, v.Admin+"/metrics", "").Body, -1) {
		for _, name := range label.FindAllStringSubmatch(found[2], -1) {
			exported[found[1]+" "+name[1]] = true
		}
	}
	used := series.FindAllStringSubmatch(readRepoFile(t, "deploy/prometheus/alerts_test.yml")+readRepoFile(t, "deploy/prometheus/alerts.yml"), -1)
	rig.Must(t, rig.Expect(len(used) > 20, used))
	for _, found := range used {
		for _, name := range label.FindAllStringSubmatch(found[2], -1) {
			// Prometheus adds these two.
			if name[1] != "job" && name[1] != "instance" && !exported[found[1]+" "+name[1]] {
				t.Errorf("%s has no label %s", found[1], name[1])
			}
		}
	}
}

func TestEveryRoleExportsItsOwnMetrics(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t).Seeded(100)
	fleet := db.Fleet(rig.NewNATS(t).URL, 1, 1)
	processes := map[string]*rig.Vacancy{
		"worker": fleet.Workers[0], "api": fleet.Nodes[0], "node": db.Serve("--roles", "node", "--nats-url", fleet.NATSURL),
	}
	for role, v := range processes {
		text := rig.Fetch(t, http.MethodGet, v.Admin+"/metrics", "").Body
		promtool(t, text, "check", "metrics")
		for metric, want := range map[string]bool{
			"vacancy_node_fresh": true, "vacancy_worker_active": role == "worker", "vacancy_checks_total": role == "api",
		} {
			if strings.Contains(text, metric) != want {
				t.Errorf("%s exports %s: got %t, want %t", role, metric, !want, want)
			}
		}
	}
}

// prometheus is the base URL of a server.
type prometheus string

// startPrometheus scrapes the fleet with the shipped configuration, only faster.
func startPrometheus(t *testing.T, f *composeFleet) prometheus {
	t.Helper()
	config := strings.ReplaceAll(readRepoFile(t, "deploy/prometheus/prometheus.yml"), "15s", "1s")
	targets := regexp.MustCompile(`"([\w-]+):8081"`)
	config = targets.ReplaceAllStringFunc(config, func(target string) string {
		v := f.servers[targets.FindStringSubmatch(target)[1]]
		if v == nil {
			t.Fatalf("the target %s is not in the Compose file", target)
		}
		return strings.TrimPrefix(v.Admin, "http://")
	})
	dir, address := t.TempDir(), rig.Address(rig.Port(t))
	for name, text := range map[string]string{
		"prometheus.yml": config, "alerts.yml": readRepoFile(t, "deploy/prometheus/alerts.yml"), "admin-token": f.adminToken(),
	} {
		rig.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	path := filepath.Join(dir, "prometheus.yml")
	promtool(t, "", "check", "config", path)
	p := prometheus("http://" + address)
	args := []string{"--config.file", path, "--storage.tsdb.path", filepath.Join(dir, "data"), "--web.listen-address", address}
	rig.NewProcess(t, "prometheus", args, func() error { return p.expect("vector(1)", true) }).Start()
	return p
}

// expect returns an error unless the query runs and, as wanted, does or does not yield a number.
func (p prometheus) expect(query string, want bool) error {
	type sample struct{ Value [2]any }
	reply, err := rig.Decode[struct{ Data struct{ Result []sample } }](
		rig.Send(http.MethodGet, string(p)+"/api/v1/query?query="+url.QueryEscape(query), ""))
	if err != nil {
		return err
	}
	samples := reply.Data.Result
	return rig.Expect(want == (len(samples) > 0 && samples[0].Value[1] != "NaN"), samples)
}

func TestDashboardAndAlertsFollowARealFleet(t *testing.T) {
	t.Parallel()
	f := startCompose(t, "memory")
	p, rules, api := startPrometheus(t, f), alertRules(t), f.servers["api-1"]
	checks := 0
	await := func(query string, want bool) {
		t.Helper()
		rig.Eventually(t, query, func() error {
			checks++ // rates need traffic between scrapes
			api.Check(fmt.Sprint("free.", checks))
			return p.expect(query, want)
		})
	}
	await(fmt.Sprint("sum(vacancy_node_fresh) == ", len(f.servers)), true)

	var whenStale []string
	for _, query := range panelQueries(t) {
		switch {
		case strings.Contains(query, "vacancy_node_stale_reason"):
			whenStale = append(whenStale, query)
		case strings.HasPrefix(query, "process_") && runtime.GOOS != "linux": // it needs cgo there
		default:
			await(query, true)
		}
	}
	for _, expr := range rules {
		await(expr, false)
		// A misspelt metric would be just as quiet.
		for _, name := range metricName.FindAllString(expr, -1) {
			await(name, true)
		}
	}

	f.servers["worker"].Kill()
	for _, query := range append(whenStale, rules["VacancyProcessDown"], rules["VacancyNoActiveWorker"], rules["VacancyNodeStale"]) {
		await(query, true)
	}
}
