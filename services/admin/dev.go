package admin

import (
	"net/http"
	"sync/atomic"

	"github.com/labstack/echo/v4"

	"github.com/vacancy/vacancy/pkg/httpserver"
)

// Dev holds the switches that only `vacancy dev` has.
type Dev struct {
	Paused, Traffic atomic.Bool
}

// DevStatus is the state of those switches.
type DevStatus struct {
	Paused  bool `json:"paused"`
	Traffic bool `json:"traffic"`
}

func (d *Dev) status() *DevStatus {
	if d == nil {
		return nil
	}
	return &DevStatus{Paused: d.Paused.Load(), Traffic: d.Traffic.Load()}
}

func (d *Dev) route(e *echo.Echo) {
	for path, setting := range map[string]*atomic.Bool{"/v1/dev/pause": &d.Paused, "/v1/dev/traffic": &d.Traffic} {
		e.POST(path, func(c echo.Context) error {
			var body struct {
				On *bool `json:"on"`
			}
			if err := httpserver.ReadJSON(c, &body); err != nil {
				return err
			}
			if body.On == nil {
				return httpserver.Refuse(http.StatusBadRequest, `the body must be {"on":true} or {"on":false}`)
			}
			setting.Store(*body.On)
			return c.JSON(http.StatusOK, d.status())
		})
	}
}
