package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/vacancy/vacancy/client"
)

func Example() {
	c := client.New(os.Getenv("VACANCY_URL")) // such as http://127.0.0.1:8080
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()

	result, err := c.Check(ctx, "Alice")
	switch {
	case errors.Is(err, client.ErrUnavailable):
		fmt.Println("unknown: let the insert decide")
	case err != nil:
		log.Print(err)
	default:
		fmt.Println(result.Normalized, "is", result.Status)
	}
	// Output: alice is taken
}

func ExampleClient_CheckAll() {
	results, err := client.New(os.Getenv("VACANCY_URL")).CheckAll(context.Background(), []string{"alice", "bob", "x"}, client.MaxStaleness(0))
	if err != nil {
		log.Fatal(err)
	}
	for _, r := range results {
		fmt.Println(r.Name, r.Status, r.Source)
	}
	// Output:
	// alice taken postgres
	// bob available postgres
	// x invalid policy
}
