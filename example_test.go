package vacancy_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/vacancy/vacancy"
)

func Example() {
	ctx := context.Background()
	checker, err := vacancy.Open(ctx, vacancy.Config{DatabaseURL: os.Getenv("DATABASE_URL"), Table: "users", Column: "username"})
	if err != nil {
		log.Fatal(err)
	}
	defer checker.Close()

	result, err := checker.Check(ctx, "alice")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Name, "is", result.Status)
	// Output: alice is taken
}

func ExampleChecker_CheckAll() {
	ctx := context.Background()
	checker, err := vacancy.Open(ctx, vacancy.Config{
		DatabaseURL: os.Getenv("DATABASE_URL"), Table: "users", Column: "username", Reserved: []string{"admin*"},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer checker.Close()
	if err := checker.WaitForFilter(ctx); err != nil {
		log.Fatal(err)
	}

	results, err := checker.CheckAll(ctx, []string{"ALICE", "bob", "Administrator"})
	if err != nil {
		log.Fatal(err)
	}
	for _, r := range results {
		fmt.Println(r.Name, r.Status, r.Source)
	}
	// Output:
	// ALICE taken postgres
	// bob available filter
	// Administrator reserved policy
}
