package loadgen

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/vacancy/vacancy/pkg/wait"
)

// client is one connection.
type client struct {
	*run
	query        string
	zipf         *rand.Zipf
	conn         net.Conn
	in           *bufio.Reader
	request, out []byte
	body         bytes.Buffer
}

func (c *client) drive(ctx context.Context) error {
	end := c.began.Add(c.Duration)
	if err := c.conn.SetDeadline(end.Add(grace)); err != nil {
		return err
	}
	head := " HTTP/1.1\r\nHost: " + c.URL.Host + "\r\n"
	if c.Token != "" {
		head += "Authorization: Bearer " + c.Token + "\r\n"
	}
	target := c.URL.EscapedPath() + "?" + c.URL.RawQuery + c.query
	for ctx.Err() == nil {
		c.compose(target, head)
		start := time.Now()
		due := start
		if c.Rate > 0 {
			due = c.began.Add(time.Duration(float64(c.sent.Add(1)-1) / c.Rate * float64(time.Second)))
		}
		if !due.Before(end) || !start.Before(end) {
			return nil
		}
		// A request that had to wait for a connection is timed from when it was
		// due, so that a stall counts against every request that it held up.
		if due.After(start) {
			wait.Sleep(ctx, due.Sub(start))
			due = time.Now()
		}
		if err := c.exchange(due); err != nil {
			return fmt.Errorf("check names at %s: %w", c.URL.Host, err)
		}
	}
	return ctx.Err()
}

func (c *client) compose(target, head string) {
	if c.Batch == 1 {
		c.request = append(append(append(c.request[:0], "GET "...), target...), "&name="...)
		if name, taken := c.draw(); taken {
			c.request = append(c.request, url.QueryEscape(name)...)
		} else {
			c.request = c.appendFree(c.request)
		}
		c.request = append(append(c.request, head...), "\r\n"...)
		return
	}
	c.out = c.out[:0]
	for range c.Batch {
		if name, taken := c.draw(); taken {
			quoted, _ := json.Marshal(name) // a string cannot fail
			c.out = append(append(c.out, ','), quoted...)
		} else {
			c.out = append(c.appendFree(append(c.out, `,"`...)), '"')
		}
	}
	opening := `{"names":[`
	if c.Brief {
		opening = `{"brief":true,"names":[`
	}
	c.out = append(c.out, "]}"...)
	c.request = fmt.Appendf(c.request[:0], "POST %s%sContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s%s",
		target, head, len(opening)+len(c.out)-1, opening, c.out[1:])
}

func (c *client) draw() (name string, taken bool) {
	if rand.Float64() >= c.TakenShare {
		return "", false
	}
	if c.zipf != nil {
		return c.Taken[c.zipf.Uint64()], true
	}
	return c.Taken[rand.IntN(len(c.Taken))], true
}

// alphabets holds what each placeholder of a FreeShape stands for.
var alphabets = [256]string{'z': "abcdefghijklmnopqrstuvwxyz", 'f': "0123456789abcdef", '9': "0123456789"}

// appendFree appends a random name, which no one is likely to hold.
func (c *client) appendFree(dst []byte) []byte {
	// One random number gives 12 characters. With one for each, batches would mostly measure this function.
	var random, pick uint64
	for i, shape := range []byte(cmp.Or(c.FreeShape, "zzzzzzzzzzzz")) {
		if i%12 == 0 {
			random = rand.Uint64()
		}
		if alphabet := alphabets[shape]; alphabet != "" {
			pick, random = bits.Mul64(random, uint64(len(alphabet)))
			shape = alphabet[pick]
		}
		dst = append(dst, shape)
	}
	return append(dst, c.FreeSuffix...)
}

// tally counts the answers in a reply by their source. A name cannot hold what it
// looks for, since its quotes would be escaped.
func (r *Result) tally(body []byte, brief bool) {
	key := []byte(`ource":"`)
	before, rest, found := bytes.Cut(body, key)
	for found {
		var outcome []byte // from one source to the next
		outcome, rest, found = bytes.Cut(rest, key)
		answers := uint64(1)
		if brief {
			// The results that follow with no source have this one's.
			answers = uint64(bytes.Count(outcome, []byte("},")) + bytes.Count(outcome, []byte("}]")))
		}
		switch {
		case bytes.HasPrefix(outcome, []byte("filter")):
			r.Avoided += answers
		case bytes.HasPrefix(outcome, []byte("cache")):
			r.Avoided, r.Remembered = r.Avoided+answers, r.Remembered+answers
		case bytes.HasPrefix(outcome, []byte("policy")):
			r.Invalid += answers
		case bytes.HasSuffix(before, []byte(`available","s`)) && bytes.HasPrefix(outcome, []byte(`postgres","reason":"maybe"`)):
			r.FalsePositives += answers
		}
		before = outcome
	}
}

func (c *client) exchange(due time.Time) error {
	if _, err := c.conn.Write(c.request); err != nil {
		return err
	}
	response, err := http.ReadResponse(c.in, nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	c.body.Reset()
	if _, err := c.body.ReadFrom(response.Body); err != nil {
		return err
	}
	took := time.Since(due)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.times.Add(took)
	if response.StatusCode != http.StatusOK {
		c.result.Errors[response.StatusCode]++
		return nil
	}
	c.result.Checks += uint64(c.Batch)
	c.result.tally(c.body.Bytes(), c.Brief)
	return nil
}
