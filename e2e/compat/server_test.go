package compat

import (
	"mime"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/services/admin"
)

func TestServersKeepTheirRoutesJSONAndMetrics(t *testing.T) {
	t.Parallel()
	for checker, known := range map[string]string{"memory": "metric vacancy_filter_names", "redis": "metric vacancy_filter_writer"} {
		t.Run(checker, func(t *testing.T) {
			t.Parallel()
			today := observeServer(t, rig.Binary(t), checker, nil)
			wantKept(t, observeServer(t, rig.Released.Binary(t), checker, optionalFields(t)), today, known,
				"public POST /v1/check field .results[].detail",
				"admin POST /v1/verify field .nodes[].missing",
				"vacancy bench --json field [].p99_ms",
				"vacancy doctor --json field .confirming_sql",
				"OpenAPI GET /v1/check 200 application/json .reason value absent",
				"metric vacancy_node_stale_reason label reason")
		})
	}
}

// optionalFields names the fields that come and go with a fleet's state.
// TestReportsKeepTheirJSONFields guards them instead.
func optionalFields(t *testing.T) map[string]bool {
	optional := map[string]bool{}
	for _, field := range jsonFields(modules(t).released) {
		optional[field.name] = optional[field.name] || field.optional
	}
	return optional
}

// releasedRoutes returns a line for each route that a release's routers hold: its server, method and path.
var releasedRoutes = once(func(t *testing.T) []string {
	rig.Released.Binary(t) // compiles all that the lister imports
	source, err := os.ReadFile("testdata/routes/main.go")
	rig.Must(t, err)
	lister := filepath.Join(t.TempDir(), "main.go")
	rig.Must(t, os.WriteFile(lister, source, 0o600))
	list, err := execute(rig.Released.Tree(t), "go", "run", lister)
	rig.Must(t, err)
	return strings.Split(strings.TrimSpace(list), "\n")
})

// observer gathers the surface of one running build.
type observer struct {
	surface
	t        *testing.T
	v        *rig.Vacancy
	optional map[string]bool // fields to leave out
}

// observeServer runs `dev`, which has every role and every route, and tries all that the release offers.
func observeServer(t *testing.T, binary, checker string, optional map[string]bool) surface {
	offered, routes := releasedHelp(t), slices.Clone(releasedRoutes(t))
	slices.Sort(routes)

	v := rig.LaunchBinary(t, binary, "dev", append(rig.CheckerFlags(t, checker), "--data-dir", t.TempDir(), "--users", "100")...).CatchUp()
	defer v.Terminate()
	o := observer{surface{}, t, v, optional}
	v.AwaitStatus("the first scan to be reported", func(s admin.Status) bool { return s.Healthy && len(s.Worker.Rebuilds) > 0 })
	rig.Eventually(t, "a full sample in the history", func() error {
		history := rig.Fetch(t, http.MethodGet, v.Admin+"/v1/history", "").Body
		return rig.Expect(strings.Contains(history, `"absent":`) && strings.Contains(history, `"fresh":true`), history)
	})
	o.commands(offered)
	o.routes(slices.Compact(routes))
	o.addOpenAPI(t, rig.Fetch(t, http.MethodGet, v.API+"/openapi.json", "").Body)
	o.metrics()
	return o.surface
}

// commands runs each offered command that has --json.
func (o observer) commands(offered surface) {
	values := map[string]string{
		"--url": o.v.API, "--admin-url": o.v.Admin, "--database-url": regexp.MustCompile(`postgres://\S+`).FindString(o.v.Log()),
		"--file": "-", "--duration": "100ms", "--connections": "1",
	}
	for _, command := range commandsOf(o.t, o.v.Path) {
		if !offered["vacancy "+command+" --json"] {
			continue
		}
		args := []string{command, "--json"}
		for flag, value := range values {
			if offered["vacancy "+command+" "+flag+"="] {
				args = append(args, flag, value)
			}
		}
		got := rig.PipeBinary(o.t, o.v.Path, "a.free.name\nx\n", args...)
		if got.Stdout == "" {
			o.t.Errorf("%s %s printed no JSON: %s", o.v.Path, args, got.Stderr)
		}
		ignored := o.optional
		if command == "check" {
			ignored = nil
		}
		o.addJSON(o.t, "vacancy "+command+" --json", got.Stdout, ignored)
	}
}

// request returns a target and a body that a released route accepts. The name
// "x" is too short, and so draws the fields that explain a refusal.
func request(method, route string) (target, body string) {
	switch method + " " + route {
	case "GET /v1/check", "GET /v1/suggest":
		return route + "?name=a.free.name", ""
	case "POST /v1/check":
		return route, `{"names":["a.free.name","x"]}`
	case "POST /v1/signup":
		return route, `{"name":"newcomer"}`
	case "POST /v1/dev/pause", "POST /v1/dev/traffic":
		return route, `{"on":false}`
	case "GET /debug/pprof/profile":
		return route + "?seconds=1", ""
	case "GET /page/*":
		return "/page/index.html", ""
	case "GET /assets/*":
		return "/assets/icon.svg", ""
	default:
		return strings.TrimSuffix(route, "*"), ""
	}
}

// routes calls each route in a list from releasedRoutes.
func (o observer) routes(list []string) {
	for _, line := range list {
		words := strings.Fields(line)
		server, method, route := words[0], words[1], words[2]
		base, ignored := o.v.Admin, o.optional
		if server == "public" {
			base, ignored = o.v.API, nil
		}
		target, body := request(method, route)
		response := rig.Fetch(o.t, method, base+target, body)
		if response.Status >= http.StatusMultipleChoices {
			o.t.Errorf("%s refused %s %s: %v", o.v.Path, method, target, rig.Refusal(response))
		}
		o.addResponse(line, route, response, ignored)
	}
	for _, name := range []string{"newcomer", "x"} {
		response, err := o.v.Signup(name)
		rig.Must(o.t, err)
		o.addResponse("a refused signup of "+name, "/v1/signup", response, nil)
	}
}

func (o observer) addResponse(origin, route string, response rig.Response, ignored map[string]bool) {
	contentType, _, err := mime.ParseMediaType(response.Header.Get("Content-Type"))
	rig.Must(o.t, err)
	o.add("%s answers %d %s", origin, response.Status, contentType)
	// The OpenAPI document may be rearranged, so addOpenAPI reads its meaning.
	if strings.HasSuffix(contentType, "json") && route != "/openapi.json" {
		o.addJSON(o.t, origin, response.Body, ignored)
	}
}

// metrics scrapes a fresh node and then a stale one, which has more to say.
func (o observer) metrics() {
	o.scrapeWhen(`vacancy_node_fresh\{.*\} 1`)
	rig.Fetch(o.t, http.MethodPost, o.v.Admin+"/v1/dev/pause", `{"on":true}`)
	o.scrapeWhen(`vacancy_node_fresh\{.*\} 0`)
}

func (o observer) scrapeWhen(pattern string) {
	var text string
	wanted := regexp.MustCompile(pattern)
	rig.Eventually(o.t, "the metric "+pattern, func() error {
		response := rig.Fetch(o.t, http.MethodGet, o.v.Admin+"/metrics", "")
		text = response.Body
		return rig.Expect(wanted.MatchString(text), response.Status)
	})
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(text))
	rig.Must(o.t, err)
	for name, family := range families {
		o.add("metric %s", name)
		o.add("metric %s as %s", name, family.GetType())
		for _, series := range family.GetMetric() {
			for _, label := range series.GetLabel() {
				o.add("metric %s label %s", name, label.GetName())
				if series.GetGauge() == nil { // a gauge's labels tell of the moment
					o.add("metric %s label %s=%q", name, label.GetName(), label.GetValue())
				}
			}
		}
	}
}
