// Baseline is what a user would write instead of Vacancy: an echo handler with
// one indexed query for each check.
//
//	baseline ADDRESS DATABASE-URL
package main

import (
	"context"
	"log"
	"net/http"
	"os"
	"strings"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/labstack/echo/v4"
)

func main() {
	pool, err := pgxpool.New(context.Background(), os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	e := echo.New()
	e.GET("/v1/check", func(c echo.Context) error {
		answer := struct {
			Name      string `json:"name"`
			Available bool   `json:"available"`
		}{Name: strings.ToLower(c.QueryParam("name"))}
		err := pool.QueryRow(c.Request().Context(), "SELECT NOT EXISTS (SELECT FROM users WHERE lower(username) = $1)", answer.Name).Scan(&answer.Available)
		if err != nil {
			return err
		}
		return c.JSON(http.StatusOK, answer)
	})
	log.Fatal(e.Start(os.Args[1]))
}
