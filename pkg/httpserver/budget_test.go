package httpserver

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// unread is a client that does something else before it reads its reply.
type unread struct {
	http.ResponseWriter
	meanwhile func()
}

func (u unread) Write(p []byte) (int, error) {
	u.meanwhile()
	return len(p), nil
}

// post sends a body of so many bytes, is answered with reply, and returns the
// refusal of the body, if any.
func post(m *bodyBudget, w http.ResponseWriter, size int, reply []byte) (err error) {
	m.serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, err = ReadBody(r); err == nil {
			_, err = w.Write(reply)
		}
	}), w, httptest.NewRequest(http.MethodPost, "/", strings.NewReader(strings.Repeat(" ", size))))
	return err
}

func TestRepliesToLargeBodiesLeaveSmallOnesTheirRoom(t *testing.T) {
	for _, c := range []struct {
		story       string
		first, next int
		admitted    bool
	}{
		{"small after large", ordinaryBytes + 1, ordinaryBytes, true},
		{"large after large", ordinaryBytes + 1, ordinaryBytes + 1, false},
		{"small after small", ordinaryBytes, ordinaryBytes, false},
	} {
		t.Run(c.story, func(t *testing.T) {
			var m bodyBudget
			var refusal error
			client := unread{httptest.NewRecorder(), func() {
				// However slow the machine, this client is not yet one to evict.
				first := m.waiting.Front().Value.(*countedBody)
				first.since = first.since.AddDate(1, 0, 0)
				refusal = post(&m, httptest.NewRecorder(), c.next, nil)
			}}
			if err := post(&m, client, c.first, make([]byte, budgetBytes)); err != nil {
				t.Fatal(err)
			}
			if (refusal == nil) != c.admitted || m.used != 0 || m.small != 0 || m.waiting.Len() != 0 {
				t.Errorf("got refusal %v, want admitted %t; %d bytes are still held", refusal, c.admitted, m.used)
			}
		})
	}
}
