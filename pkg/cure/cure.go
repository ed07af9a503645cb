// Package cure attaches a cure to an error, so that a failure tells the
// operator what to do next.
package cure

import (
	"errors"
	"fmt"
)

type hinted struct {
	error
	cure  string
	cause string // set if the error's own text is not fit to be read as one
}

func (h hinted) Unwrap() error { return h.error }

// With returns err carrying a cure, formatted as by fmt.Sprintf.
func With(err error, format string, args ...any) error {
	return hinted{error: err, cure: fmt.Sprintf(format, args...)}
}

// Because is With for an error that is worded for programmers, as a library's are. cause says what it means.
func Because(err error, cause, format string, args ...any) error {
	return hinted{error: err, cure: fmt.Sprintf(format, args...), cause: cause}
}

// Or is Because for an error that may have a cure already, which it then keeps. It returns nil for nil.
func Or(err error, cause, cure string) error {
	if err == nil || Of(err) != "" {
		return err
	}
	return Because(err, cause, "%s", cure)
}

// Of returns the outermost cure in err's chain, or "".
func Of(err error) string {
	h, _ := errors.AsType[hinted](err)
	return h.cure
}

// Line returns err and its cure as one sentence, for logs.
func Line(err error) string {
	if cure := Of(err); cure != "" {
		return err.Error() + ": " + cure
	}
	return err.Error()
}
