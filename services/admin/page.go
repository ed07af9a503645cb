package admin

import (
	"embed"

	"github.com/labstack/echo/v4"

	"github.com/vacancy/vacancy/pkg/web"
)

//go:embed page
var page embed.FS

// deniedPage has its own styles, since every other file needs the token.
//
//go:embed denied.html
var deniedPage []byte

// routePage serves the dashboard.
func routePage(e *echo.Echo) { web.RoutePage(e, page) }
