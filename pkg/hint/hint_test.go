package hint_test

import (
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/vacancy/vacancy/pkg/hint"
)

func TestACureSurvivesWrappingAndHidesNoCause(t *testing.T) {
	inner := fmt.Errorf("read: %w", hint.With(io.EOF, "raise %s", "--limit"))
	for _, c := range []struct {
		err        error
		cure, line string
	}{
		{io.EOF, "", "EOF"},
		{inner, "raise --limit", "read: EOF: raise --limit"},
		{hint.With(inner, "start again"), "start again", "read: EOF: start again"},
	} {
		if hint.Of(c.err) != c.cure || hint.Line(c.err) != c.line || !errors.Is(c.err, io.EOF) {
			t.Errorf("got %q and %q, want %q and %q", hint.Of(c.err), hint.Line(c.err), c.cure, c.line)
		}
	}
}
