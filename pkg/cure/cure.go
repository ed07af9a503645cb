// Package cure attaches a cure to an error, so that a failure tells the
// operator what to do next.
package cure

import (
	"errors"
	"fmt"
)

type hinted struct {
	error
	cure string
}

func (h hinted) Unwrap() error { return h.error }

// With returns err carrying a cure, formatted as by fmt.Sprintf.
func With(err error, format string, args ...any) error {
	return hinted{err, fmt.Sprintf(format, args...)}
}

// Of returns the outermost cure in err's chain, or "".
func Of(err error) string {
	h, _ := errors.AsType[hinted](err)
	return h.cure
}

// Line returns err and its cure as one sentence, for status and logs.
func Line(err error) string {
	if cure := Of(err); cure != "" {
		return err.Error() + ": " + cure
	}
	return err.Error()
}
