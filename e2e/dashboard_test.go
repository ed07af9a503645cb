package e2e

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/fleet/health"
	"github.com/vacancy/vacancy/pkg/fleet/history"
	"github.com/vacancy/vacancy/pkg/names/verdict"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
	"github.com/vacancy/vacancy/services/admin"
)

func TestDashboard(t *testing.T) {
	t.Parallel()
	v := rig.Launch(t, "dev", "--data-dir", t.TempDir(), "--users", "500").CatchUp()
	b := newBrowser(t)

	rig.Eventually(t, "an answer in the history", func() error {
		v.Check("x")
		past := rig.Fetch(t, http.MethodGet, v.Admin+"/v1/history", "").Body
		return rig.Expect(strings.Count(past, `"policy":`) > strings.Count(past, `"policy":0`), past)
	})
	firstOnly := relay(t, v.Admin, func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path != "/v1/history" || r.URL.Query().Get("since") == "0" {
			return true
		}
		<-r.Context().Done()
		return false
	})
	b.story("a tap reads out the past, for a while", v.Admin, func(_ *testing.T, b *browser) {
		b.see("#staleness-legend", "Bound")
		b.do(chromedp.Tap(chromedp.CSS("#staleness-chart .u-over")))
		b.see("#staleness-legend", "At ")
		b.until(`!document.querySelector("#staleness-legend").innerText.includes("At ")`)
	})
	b.story("history is there on first load", firstOnly, func(_ *testing.T, b *browser) {
		b.see("#staleness-legend", v.Status().Nodes[0].ID, "Bound")
		b.until(`/Invalid or reserved\s+[1-9]/.test(document.querySelector("#reasons").innerText)`)
		b.until(`document.querySelectorAll(".chart canvas").length === 3`)
		b.see("#incidents-note", "since this process started")
		b.see("#headline", "ms", "of 1 s allowed")
		b.see("#lag", "ms")
		b.see("#behind", "B")
	})

	b.story("a pause turns it stale, and it recovers", v.Admin, func(t *testing.T, b *browser) {
		b.see("#state", "Healthy")
		b.click("#traffic")
		b.click("#pause")
		b.see("#banner", "Falling back", "Replication is paused")
		b.see("#nodes", "Lagging")
		b.see("#incidents", "so far")
		// The lag grows with the stall, in the tile, the table and the chart's legend.
		b.until(`["#lag", "#nodes td:nth-of-type(3)", "#replication-legend b"].every((part) => /^[3-9][.\d]* s|\d\d[.\d]* s/.test(document.querySelector(part).innerText))`)
		rig.Must(t, rig.Expect(v.Metric("vacancy_node_current_lag_seconds") > v.Metric("vacancy_node_replication_lag_seconds"), "no more"))
		b.until(`/Filter stale\s+[1-9]/.test(document.querySelector("#reasons").innerText)`)
		b.click("#pause")
		b.see("#state", "Healthy")
		b.see("#incidents", ", lasted")
		b.see("#incidents", "Replication is paused")
		call(b, emulation.SetDeviceMetricsOverride, emulation.SetDeviceMetricsOverrideParams{Width: 320, Height: 640, Mobile: true})
		b.until(`[...document.querySelectorAll(".card > table")].every((e) => e.getBoundingClientRect().right <= e.parentNode.getBoundingClientRect().right - 8)`)
		b.until(`document.documentElement.scrollWidth <= 320 && document.querySelector("#avoided").getBoundingClientRect().bottom + scrollY < 640`)
		call(b, emulation.SetDeviceMetricsOverride, emulation.SetDeviceMetricsOverrideParams{Width: 1280, Height: 900})
		b.see("#cache", "%")
		b.click("#traffic")
	})

	var asked atomic.Int32
	counted := relay(t, v.Admin, func(_ http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path == "/v1/rebuild" {
			asked.Add(1)
		}
		return true
	})
	b.story("a double click rebuilds once, and the news goes", counted, func(t *testing.T, b *browser) {
		next := v.AwaitFleet(1).Nodes[0].Generation + 1
		b.until(`document.querySelector("#rebuild").ariaDisabled === "false"`)
		b.click("#rebuild")
		b.see("#rebuild-outcome", fmt.Sprint("Every node has swapped to generation ", next))
		b.see("#rebuilds", fmt.Sprint("Generation ", next))
		// However late the second click of the pair comes.
		b.eval(`document.querySelector("#rebuild").dispatchEvent(new MouseEvent("click", {detail: 2}))`)

		b.until(`document.querySelector("#rebuild-outcome").innerText === ""`)
		rig.Must(t, rig.Expect(asked.Load() == 1, asked.Load()))
	})

	b.story("the range survives a reload", v.Admin, func(_ *testing.T, b *browser) {
		b.click("#ranges label")
		b.do(chromedp.Reload())
		b.until(`document.querySelector("#ranges :checked").value === "60"`)
	})

	var meddle atomic.Value
	fragile := relay(t, v.Admin, func(w http.ResponseWriter, r *http.Request) bool {
		switch meddle.Load() {
		case "cut":
			panic(http.ErrAbortHandler) // drops the connection
		case "refuse":
			http.Error(w, `{"detail":"wrong"}`, http.StatusUnauthorized)
		case "hang":
			<-r.Context().Done()
		default:
			return true
		}
		return false
	})
	b.story("what is not known is not shown as health", fragile, func(t *testing.T, b *browser) {
		b.see("#state", "Healthy")
		meddle.Store("cut")
		b.see("#banner", "Disconnected", "The figures below are from")
		b.until(`document.querySelector("#rebuild").ariaDisabled`)
		meddle.Store("refuse")
		b.see("#banner", "Token refused", "Reload the page")
		meddle.Store("")
		b.see("#state", "Healthy")

		meddle.Store("hang")
		b.hide(true)
		b.eval(`Date.now = (now => () => now() + 60_000)(Date.now)`)
		b.hide(false)
		rig.Contains(t, b.text("#banner"), "Updating", "out of sight")
	})

	b.story("its modules pass their tests", v.Admin, func(_ *testing.T, b *browser) { b.runModuleTests("testdata/dashboard.js") })
}

func TestTheDashboardFollowsAFleetThatFails(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t)
	db.Do(formSQL)
	fleet := db.Fleet(rig.NewNATS(t).URL, 1, 1, "--config", documentedFile(t, "released_handles"), "--api-token", "sesame")
	fleet.Nodes[0].Terminate()
	worker, node := fleet.Workers[0], fleet.AddNode("--id", strings.Repeat("w", 64))
	b := newBrowser(t)
	b.do(chromedp.Navigate(worker.Admin))
	colours := map[string]bool{}
	state := func(want string) {
		t.Helper()
		b.see("#state", want)
		colours[b.eval(`getComputedStyle(document.querySelector("#banner")).backgroundColor`)] = true
		b.until(`document.documentElement.scrollWidth <= innerWidth && (e => e.scrollWidth <= e.clientWidth)(document.querySelector(".scroll"))`)
	}
	state("Healthy")
	for range 7 {
		awaitHTTP(t, node.API+"/v1/check?name=free", http.StatusOK, "Authorization", "Bearer sesame")
	}
	b.see("#namespaces", "handles\t7\t")
	b.see("#server", "Primary")
	db.Do("ALTER TABLE released_handles RENAME TO gone")
	b.see("#namespace-states", "handles Failing", "released_handles", "emails Healthy")
	db.Do("ALTER TABLE gone RENAME TO released_handles")
	state("Healthy")

	// Vacancy does not alter a publication that lacks its mark.
	db.Do("COMMENT ON PUBLICATION " + db.Name + " IS NULL; ALTER TABLE users REPLICA IDENTITY NOTHING")
	state("Harming")
	db.Do("ALTER TABLE users REPLICA IDENTITY DEFAULT")
	node.Kill()
	state("Failing")
	b.see("#incidents", "Harming", "released_handles", "No API node is left")
	rig.Contains(t, b.text("#avoided-note"), "of 7 in the time shown")
	b.see("#staleness-legend", "www–")

	worker.Terminate()
	worker.Start()
	b.see("#state", "Healthy")
	rig.Contains(t, b.text("#avoided-note"), "of 7 in the time shown")
	rig.Must(t, rig.Expect(len(colours) == 3, colours))
}

func TestANewAdminTokenOpensNoSignInBoxUnderAnOpenPage(t *testing.T) {
	t.Parallel()
	v := rig.NewDatabase(t).Seeded(0).Serve("--checker", "postgres", "--admin-token", "the-new-admin-token")
	var changed atomic.Bool
	address := relay(t, v.Admin, func(_ http.ResponseWriter, r *http.Request) bool {
		if !changed.Load() {
			r.Header.Set("Authorization", "Bearer the-new-admin-token")
		}
		return true
	})
	b := newBrowser(t)
	b.do(chromedp.Navigate(address))
	b.see("#state", "Healthy")
	changed.Store(true)
	b.see("#banner", "Token refused", "Reload the page")
	challenge := b.eval(`fetch("v1/status", {headers: {"X-Requested-With": "fetch"}}).then((r) => r.headers.get("WWW-Authenticate"))`)
	rig.Must(t, rig.Expect(challenge == "Bearer", challenge))
}

func TestARestingNodeIsShownAsSuchAndWatchingItCostsNothing(t *testing.T) {
	t.Parallel()
	db := rig.NewCluster(t, "shared_preload_libraries=pg_stat_statements").Seeded(10)
	db.Do("CREATE EXTENSION pg_stat_statements")
	v := db.Serve("--rest-below", "5")
	v.AwaitStatus("a resting node with a proof older than the bound", func(s admin.Status) bool {
		return len(s.Nodes) == 1 && s.Nodes[0].Resting && *cmp.Or(s.Nodes[0].StalenessMS, new(int64)) > s.Nodes[0].BoundMS
	})
	awaitState(t, v, health.Healthy, "is resting")

	// A statement for each poll of any one route would reach this, and a resting node's own stay far below it.
	const polls = 200
	db.Do("SELECT pg_stat_statements_reset()")
	for range polls {
		for _, route := range []string{"/", "/v1/status", "/v1/history", "/metrics"} {
			rig.Fetch(t, http.MethodGet, v.Admin+route, "")
		}
	}
	sent := rig.Value[int](db, "SELECT sum(calls) FROM pg_stat_statements")
	rig.Must(t, rig.Expect(sent < polls && v.Metric("vacancy_node_resting") == 1 && v.Metric("vacancy_own_statements_total") > 0, sent))

	rig.Must(t, rig.Expect(v.Check("free").Reason == verdict.Resting, v.Status()))
	b := newBrowser(t)
	b.do(chromedp.Navigate(v.Admin))
	b.see("#banner", "Healthy", "is resting")
	for _, part := range []string{"#headline", "#nodes", "#answers-legend"} {
		b.see(part, "Resting")
	}
	b.see("#staleness-legend", "All resting")
	b.see("#slot", "Permanent")
}

func TestAFallbackShorterThanASecondIsReported(t *testing.T) {
	t.Parallel()
	for _, checker := range []string{"memory", "redis"} {
		fleet := &rig.Fleet{DB: rig.NewDatabase(t).Seeded(0)}
		flags := append(rig.CheckerFlags(t, checker), "--nats-url", rig.NewNATS(t).URL, "--max-staleness", "300ms")
		fleet.AddWorker(flags...)
		node := fleet.AddNode(append(flags, "--roles", "node,api")...).CatchUp()
		fleet.Workers[0].Pause()
		node.Await("free", verdict.Available, verdict.Stale)
		fleet.Workers[0].Resume()
		rig.Eventually(t, "the fallback, and its staleness", func() error {
			page, err := rig.Decode[history.Page](rig.Send(http.MethodGet, node.Admin+"/v1/history", ""))
			ended := func(e history.Episode) bool { return e.Node == "api-1" && e.Reason == wire.Lagging && !e.Open }
			over := func(s history.Sample) bool { return *cmp.Or(s.Nodes["api-1"].StalenessMS, new(int64)) > 300 }
			return cmp.Or(err, rig.Expect(slices.ContainsFunc(page.Episodes, ended) && slices.ContainsFunc(page.Samples, over), page))
		})
		rig.Must(t, rig.Expect(node.Metric("vacancy_node_replication_lag_seconds") > 0, checker))
	}
}
