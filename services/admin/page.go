package admin

import (
	"embed"

	"github.com/labstack/echo/v4"

	"github.com/vacancy/vacancy/pkg/web"
)

//go:embed page
var page embed.FS

// routePage serves the dashboard.
func routePage(e *echo.Echo) { web.RoutePage(e, page) }
