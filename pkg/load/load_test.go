package load

import (
	"math"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"testing"
	"time"
)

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
