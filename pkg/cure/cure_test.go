package cure_test

import (
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/vacancy/vacancy/pkg/cure"
)

func TestACureSurvivesWrappingAndHidesNoCause(t *testing.T) {
	inner := fmt.Errorf("read: %w", cure.With(io.EOF, "raise %s", "--limit"))
	for _, c := range []struct {
		err        error
		cure, line string
	}{
		{io.EOF, "", "EOF"},
		{inner, "raise --limit", "read: EOF: raise --limit"},
		{cure.With(inner, "start again"), "start again", "read: EOF: start again"},
	} {
		if cure.Of(c.err) != c.cure || cure.Line(c.err) != c.line || !errors.Is(c.err, io.EOF) {
			t.Errorf("got %q and %q, want %q and %q", cure.Of(c.err), cure.Line(c.err), c.cure, c.line)
		}
	}
}
