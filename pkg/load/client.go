package load

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/vacancy/vacancy/pkg/pace"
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
			pace.Sleep(ctx, due.Sub(start))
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
	const frame = `{"names":[]}`
	c.request = fmt.Appendf(c.request[:0], "POST %s%sContent-Type: application/json\r\nContent-Length: %d\r\n\r\n{\"names\":[%s]}",
		target, head, len(frame)+len(c.out)-1, c.out[1:])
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

// appendFree appends a random name, which no one is likely to hold.
func (c *client) appendFree(dst []byte) []byte {
	for _, shape := range []byte(cmp.Or(c.FreeShape, "zzzzzzzzzzzz")) {
		switch shape {
		case 'z':
			shape = 'a' + rand.N[byte](26)
		case 'f':
			shape = "0123456789abcdef"[rand.IntN(16)]
		case '9':
			shape = '0' + rand.N[byte](10)
		}
		dst = append(dst, shape)
	}
	return append(dst, c.FreeSuffix...)
}

// tally counts the answers in a reply by their source. A name cannot hold what it
// looks for, since its quotes would be escaped.
func (r *Result) tally(body []byte) {
	const key = `ource":"`
	for at := bytes.Index(body, []byte(key)); at >= 0; at = bytes.Index(body, []byte(key)) {
		before, source := body[:at], body[at+len(key):]
		switch body = source; {
		case bytes.HasPrefix(source, []byte("filter")):
			r.Avoided++
		case bytes.HasPrefix(source, []byte("cache")):
			r.Avoided, r.Remembered = r.Avoided+1, r.Remembered+1
		case bytes.HasPrefix(source, []byte("policy")):
			r.Invalid++
		case bytes.HasSuffix(before, []byte(`available","s`)) && bytes.HasPrefix(source, []byte(`postgres","reason":"maybe"`)):
			r.FalsePositives++
		}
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
	c.result.tally(c.body.Bytes())
	return nil
}
