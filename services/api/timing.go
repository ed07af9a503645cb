package api

import (
	"errors"
	"strconv"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/vacancy/vacancy/pkg/httpserver"
)

func newTimings(registry prometheus.Registerer) *prometheus.HistogramVec {
	timings := prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "vacancy_http_request_duration_seconds", Help: "Time spent on public API requests.",
		Buckets: prometheus.ExponentialBuckets(25e-6, 3, 12),
	}, []string{"route", "code"})
	registry.MustRegister(timings)
	return timings
}

// timed observes a route's requests. Its usual status needs no look-up of labels.
func (s *Server) timed(route string, usual int, next echo.HandlerFunc) echo.HandlerFunc {
	succeeded := s.timings.WithLabelValues(route, strconv.Itoa(usual))
	return func(c echo.Context) error {
		began := time.Since(s.epoch)
		err := next(c)
		observer := succeeded
		if p, ok := errors.AsType[*httpserver.Problem](err); ok {
			observer = s.timings.WithLabelValues(route, strconv.Itoa(p.Status))
		}
		observer.Observe((time.Since(s.epoch) - began).Seconds())
		return err
	}
}
