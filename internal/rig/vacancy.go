package rig

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/vacancy/vacancy/pkg/names/verdict"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
	"github.com/vacancy/vacancy/services/admin"
)

// HTTP is the client for all tests.
var HTTP = &http.Client{Timeout: Patience, Transport: &http.Transport{MaxIdleConnsPerHost: 256, IdleConnTimeout: 30 * time.Second}}

// Vacancy is one running process.
type Vacancy struct {
	*Process
	API, Admin string // base URLs
}

// Launch starts `serve` or `dev` on ports of its own.
func Launch(t testing.TB, command string, flags ...string) *Vacancy {
	t.Helper()
	return LaunchBinary(t, Binary(t), command, flags...)
}

// LaunchBinary is Launch, for the binary at path.
func LaunchBinary(t testing.TB, path, command string, flags ...string) *Vacancy {
	t.Helper()
	public, private := Address(Port(t)), Address(Port(t))
	v := &Vacancy{API: "http://" + public, Admin: "http://" + private}
	v.Process = NewProcess(t, path, append([]string{command, "--listen", public, "--admin-listen", private}, flags...), func() error {
		_, err := Send(http.MethodGet, v.Admin+"/v1/history", "")
		return err
	})
	v.Start()
	if command == "dev" {
		// If it were only killed, its Postgres would still be writing while the test's files are removed.
		t.Cleanup(v.Terminate)
	}
	return v
}

// Serve starts `serve` on this database.
func (db *Database) Serve(flags ...string) *Vacancy {
	db.t.Helper()
	return Launch(db.t, "serve", db.Flags(flags...)...)
}

// Response is an HTTP response, read whole.
type Response struct {
	Status int
	Header http.Header
	Body   string
}

// Send makes a request. headers alternate names and values.
func Send(method, url, body string, headers ...string) (Response, error) {
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return Response{}, err
	}
	request.Header.Set("Content-Type", "application/json")
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	if host := request.Header.Get("Host"); host != "" {
		request.Host = host
	}
	response, err := HTTP.Do(request)
	if err != nil {
		return Response{}, err
	}
	defer response.Body.Close()
	var text bytes.Buffer
	_, err = io.Copy(&text, response.Body)
	return Response{response.StatusCode, response.Header, text.String()}, err
}

// Fetch is Send, where only a response will do.
func Fetch(t testing.TB, method, url, body string, headers ...string) Response {
	t.Helper()
	response, err := Send(method, url, body, headers...)
	Must(t, err)
	return response
}

// Refusal is a response other than 200.
type Refusal Response

func (r Refusal) Error() string { return fmt.Sprintf("HTTP %d: %s", r.Status, r.Body) }

// Decode reads a response of 200.
func Decode[T any](response Response, err error) (v T, _ error) {
	if err != nil {
		return v, err
	}
	if response.Status != http.StatusOK {
		return v, Refusal(response)
	}
	return v, json.Unmarshal([]byte(response.Body), &v)
}

// Ask checks one name. query holds further parameters, such as scope=1.
func (v *Vacancy) Ask(name string, query ...string) (verdict.Result, error) {
	return Decode[verdict.Result](Send(http.MethodGet, v.API+"/v1/check?"+strings.Join(append(query, "name="+url.QueryEscape(name)), "&"), ""))
}

// AskAll checks a batch of names.
func (v *Vacancy) AskAll(names []string, query ...string) ([]verdict.Result, error) {
	body, err := json.Marshal(verdict.Batch{Names: names})
	if err != nil {
		return nil, err
	}
	reply, err := Decode[verdict.Results](Send(http.MethodPost, v.API+"/v1/check?"+strings.Join(query, "&"), string(body)))
	return reply.Results, err
}

// Check is Ask, where only an answer will do.
func (v *Vacancy) Check(name string, query ...string) verdict.Result {
	v.t.Helper()
	result, err := v.Ask(name, query...)
	Must(v.t, err)
	return result
}

// Await waits for an answer with the given status and reason.
func (v *Vacancy) Await(name string, status verdict.Status, reason verdict.Reason, query ...string) {
	v.t.Helper()
	Eventually(v.t, fmt.Sprintf("%q to be %s (%s)", name, status, reason), func() error {
		result, err := v.Ask(name, query...)
		if err != nil {
			return err
		}
		return Expect(result.Status == status && result.Reason == reason, result)
	})
}

// Asker answers checks. query holds the parameters of the HTTP API.
type Asker interface {
	fmt.Stringer
	AskAll(names []string, query ...string) ([]verdict.Result, error)
}

func (v *Vacancy) String() string { return v.API }

// CatchUp waits until the filter answers with a proof of all commits so far.
func CatchUp(t testing.TB, a Asker, query ...string) {
	t.Helper()
	began, tries := time.Now(), 0
	Eventually(t, "the filter to catch up", func() error {
		tries++ // another name each time, since one may be a false positive
		age := time.Since(began)
		results, err := a.AskAll([]string{fmt.Sprint("up.", tries)}, query...)
		if err == nil && results[0].Reason == "type" {
			results, err = a.AskAll([]string{fmt.Sprintf("%032d", tries)}, query...) // a UUID
		}
		if err != nil {
			return err
		}
		return Expect(results[0].Source == verdict.Filter && results[0].StalenessMS < age.Milliseconds(), results[0])
	})
}

// CatchUp is the function of that name.
func (v *Vacancy) CatchUp(query ...string) *Vacancy {
	v.t.Helper()
	CatchUp(v.t, v, query...)
	return v
}

// Holds fails the test unless the filter itself, while fresh, knows of names.
func (v *Vacancy) Holds(names ...string) {
	v.t.Helper()
	v.CatchUp()
	for batch := range slices.Chunk(names, verdict.MaxBatch) {
		Eventually(v.t, "a fresh filter's answer", func() error {
			results, err := v.AskAll(batch)
			if err != nil {
				return err
			}
			for _, r := range results {
				if r.Status != verdict.Taken {
					v.t.Fatalf("a stored name was answered with %+v", r)
				}
			}
			return Expect(results[0].Reason == verdict.Maybe, results[0])
		})
	}
}

// Signup returns the response to a signup.
func (v *Vacancy) Signup(name string) (Response, error) {
	return Send(http.MethodPost, v.API+"/v1/signup", fmt.Sprintf(`{"name":%q}`, name))
}

// Status returns the fleet as this process hears it.
func (v *Vacancy) Status() admin.Status {
	v.t.Helper()
	status, err := Decode[admin.Status](Send(http.MethodGet, v.Admin+"/v1/status", ""))
	Must(v.t, err)
	return status
}

// AwaitStatus waits for a status that satisfies ok, and returns it.
func (v *Vacancy) AwaitStatus(what string, ok func(admin.Status) bool) (status admin.Status) {
	v.t.Helper()
	Eventually(v.t, what, func() error {
		status = v.Status()
		return Expect(ok(status), status)
	})
	return status
}

// AwaitFleet waits until so many nodes are live, and all are fresh on the
// announced generation.
func (v *Vacancy) AwaitFleet(nodes int) admin.Status {
	v.t.Helper()
	return v.AwaitStatus(fmt.Sprint(nodes, " fresh nodes"), func(s admin.Status) bool {
		return s.Healthy && len(s.Nodes) == nodes && s.Worker.Snapshot != nil && s.Worker.Rebuilding == nil &&
			!slices.ContainsFunc(s.Nodes, func(n wire.NodeReport) bool { return n.Generation != s.Worker.Snapshot.Header.Generation })
	})
}

// Command runs an admin command against this process, with its own binary.
func (v *Vacancy) Command(command string, flags ...string) Outcome {
	v.t.Helper()
	return PipeBinary(v.t, v.Path, "", append([]string{command, "--admin-url", v.Admin}, flags...)...)
}

// AwaitReport waits until `vacancy status` exits with code and prints each of
// parts. Reports arrive in their own time, so one look proves nothing.
func (v *Vacancy) AwaitReport(code int, parts ...string) {
	v.t.Helper()
	const pause = 250 * time.Millisecond // each look starts a process, which costs far more than a request
	poll(v.t, fmt.Sprintf("status to exit %d with %q", code, parts), pause, func() error {
		got := v.Command("status")
		return Expect(got.Code == code && !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(got.Stdout, part) }), got)
	})
}

// Names returns n names that begin with prefix.
func Names(prefix string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprint(prefix, ".", i)
	}
	return names
}

// Metric returns the sum of a metric's series.
func (v *Vacancy) Metric(name string) (sum float64) {
	v.t.Helper()
	found := false
	for line := range strings.Lines(Fetch(v.t, http.MethodGet, v.Admin+"/metrics", "").Body) {
		if strings.HasPrefix(line, name+" ") || strings.HasPrefix(line, name+"{") {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndex(line, " "):]), 64)
			Must(v.t, err)
			sum, found = sum+value, true
		}
	}
	if !found {
		v.t.Fatalf("there is no metric %s", name)
	}
	return sum
}
