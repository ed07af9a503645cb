package loadgen

import (
	"math"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/vacancy/vacancy/pkg/names/verdict"
)

func TestABriefReplyIsCountedLikeAFullOne(t *testing.T) {
	absent := verdict.Result{Available: true, Status: verdict.Available, Source: verdict.Filter, Reason: verdict.Absent}
	mistaken := verdict.Result{Available: true, Status: verdict.Available, Source: verdict.Postgres, Reason: verdict.Maybe}
	taken := verdict.Result{Status: verdict.Taken, Source: verdict.Postgres, Reason: verdict.Maybe}
	remembered := verdict.Result{Status: verdict.Taken, Source: verdict.Cache, Reason: verdict.Remembered}
	invalid := verdict.Result{Status: verdict.Invalid, Source: verdict.Policy, Reason: "empty"}
	respelled := absent
	respelled.Name, respelled.Normalized = "Ann", "ann"
	reply := verdict.Results{Results: []verdict.Result{
		absent, absent, respelled, mistaken, mistaken, taken, remembered, remembered, invalid, absent, absent,
	}}
	for brief, body := range map[bool][]byte{false: reply.AppendJSON(nil), true: reply.AppendBriefJSON(nil)} {
		var got Result
		got.tally(body, brief)
		if got.Avoided != 7 || got.Remembered != 2 || got.FalsePositives != 2 || got.Invalid != 1 {
			t.Errorf("counted %+v in %s", got, body)
		}
	}
}

func TestQuantilesAreWithinOnePercent(t *testing.T) {
	var h Histogram
	for ms := range 1000 {
		h.Add(time.Duration(ms+1) * time.Millisecond)
	}
	for _, quantile := range []float64{0.5, 0.95, 0.99} {
		if got := h.MS(quantile); math.Abs(got/(1000*quantile)-1) > 0.01 {
			t.Errorf("quantile %g is %g ms", quantile, got)
		}
	}
}

// A busy machine can only lengthen these times.
func TestAStallCountsAgainstEveryRequestThatItHeldUp(t *testing.T) {
	var first sync.Once
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		first.Do(func() { time.Sleep(500 * time.Millisecond) })
	}))
	defer server.Close()
	target, err := url.Parse(server.URL + "/")
	if err != nil {
		t.Fatal(err)
	}
	result, err := Run(t.Context(), Config{URL: target, Connections: 1, Duration: time.Second, Rate: 200, Batch: 1})
	if err != nil || result.P95MS < 400 {
		t.Errorf("one slow response in 200 held up half of the run, but got %+v, %v", result, err)
	}
}
