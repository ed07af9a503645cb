package api_test

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/httpserver/tokens"
	"github.com/vacancy/vacancy/services/api"
)

func TestOnlyAListedOriginIsToldThatItMayRead(t *testing.T) {
	t.Parallel()
	const page = "https://app.example.com"
	for _, c := range []struct {
		listed  []string
		allowed string
	}{
		{nil, ""},
		{[]string{page}, page},
		{[]string{"*"}, page},
		{[]string{"https://example.com", "https://*.example.com"}, ""},
	} {
		sesame, err := tokens.Open("sesame", "")
		rig.Must(t, err)
		config := api.Config{Origins: c.listed, Metrics: prometheus.NewRegistry(), Log: slog.New(slog.DiscardHandler), Tokens: sesame}
		handler := api.New(nil, config).Handler()
		for _, r := range []struct {
			method        string
			status        int
			header, value string
		}{
			{http.MethodOptions, 204, "Access-Control-Allow-Headers", "Authorization,Content-Type"},
			{http.MethodGet, 401, "Access-Control-Expose-Headers", "Retry-After"},
		} {
			request, got := httptest.NewRequest(r.method, "/v1/check", nil), httptest.NewRecorder()
			request.Header.Set("Origin", page)
			handler.ServeHTTP(got, request)
			told := got.Header().Get(r.header) == r.value
			if got.Code != r.status || got.Header().Get("Access-Control-Allow-Origin") != c.allowed || told != (c.allowed != "") {
				t.Errorf("with %q listed, %s got %d %v", c.listed, r.method, got.Code, got.Header())
			}
		}
	}
}
