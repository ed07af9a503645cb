package policy

import (
	"net/netip"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/idna"
)

// The limits of RFC 5321 and of the DNS, in bytes.
const (
	maxEmailLength = 254
	maxLocalPart   = 64
	maxLabel       = 63
)

// domainRules maps a domain as browsers do. Hyphens are left to hostName, since
// IDNA would refuse ab--cd.example, which can receive mail.
var domainRules = idna.New(idna.MapForLookup(), idna.BidiRule(), idna.CheckHyphens(false))

// mailbox is an address that can receive mail, by RFC 5321 and RFC 6531. That is
// stricter than what a header may hold.
type mailbox struct {
	local          string // with its @
	domain         string // as it was written
	ascii, unicode string // the domain's two standard spellings, both in lower case
}

func parseMailbox(address string) (m mailbox, ok bool) {
	at := strings.LastIndexByte(address, '@')
	if at < 0 || at > maxLocalPart || !localPart(address[:at]) || hidesCharacter(address) {
		return m, false
	}
	m.local, m.domain = address[:at+1], address[at+1:]
	m.ascii = strings.ToLower(m.domain)
	m.unicode = m.ascii
	if strings.HasPrefix(m.domain, "[") {
		return m, addressLiteral(m.ascii)
	}
	if strings.Contains(m.ascii, "xn--") || strings.ContainsFunc(m.domain, beyondASCII) {
		// Since Unicode 15.1, IDNA maps the capital ẞ to ß. The tables of package idna may still map it to ss.
		var err error
		if m.ascii, err = domainRules.ToASCII(strings.ReplaceAll(m.domain, "ẞ", "ß")); err != nil {
			return m, false
		}
		if m.unicode, err = domainRules.ToUnicode(m.ascii); err != nil {
			return m, false
		}
	}
	return m, len(m.local)+len(m.ascii) <= maxEmailLength && hostName(m.ascii) && !hyphenAtEdge(m.unicode)
}

// appendRespellings appends the address under each standard spelling of its domain, other than the one that it has.
func (m mailbox) appendRespellings(spellings []string) []string {
	if m.ascii != m.domain {
		spellings = append(spellings, m.local+m.ascii)
	}
	if m.unicode != m.domain && m.unicode != m.ascii {
		spellings = append(spellings, m.local+m.unicode)
	}
	return spellings
}

func beyondASCII(r rune) bool { return r >= utf8.RuneSelf }

// hidesCharacter finds what a paste brings along unseen. Joiners may stand inside
// the words of the scripts that need them.
func hidesCharacter(address string) bool {
	var previous rune
	for i, r := range address {
		if beyondASCII(r) && !visible(r) {
			next, _ := utf8.DecodeRuneInString(address[i+utf8.RuneLen(r):])
			if !unicode.Is(unicode.Join_Control, r) || !joinable(previous) || !joinable(next) {
				return true
			}
		}
		previous = r
	}
	return false
}

func joinable(r rune) bool {
	return unicode.In(r, unicode.L, unicode.M) && !unicode.Is(unicode.Latin, r)
}

// localPart accepts quotes and backslashes only where they are needed. Anywhere
// else, they would be a second spelling of a mailbox.
func localPart(local string) bool {
	if len(local) < len(`"x"`) || local[0] != '"' || local[len(local)-1] != '"' {
		return dotString(local)
	}
	quoted, escaped := local[1:len(local)-1], false
	for _, r := range quoted {
		special := r == '"' || r == '\\'
		if escaped && !special || !escaped && r == '"' {
			return false
		}
		escaped = !escaped && r == '\\'
	}
	return !escaped && !dotString(quoted)
}

func dotString(local string) bool {
	for atom := range strings.SplitSeq(local, ".") {
		if atom == "" || strings.ContainsAny(atom, ` "(),:;<>@[\]`) {
			return false
		}
	}
	return true
}

// hostName judges a domain in lower-case ASCII. One that ends in a number is an IP address without its brackets.
func hostName(domain string) bool {
	var last string
	for label := range strings.SplitSeq(domain, ".") {
		if label == "" || len(label) > maxLabel || strings.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789-") != "" {
			return false
		}
		last = label
	}
	return strings.Trim(last, "0123456789") != "" && !hyphenAtEdge(domain)
}

func hyphenAtEdge(domain string) bool {
	return strings.Trim(domain, "-") != domain || strings.Contains(domain, "-.") || strings.Contains(domain, ".-")
}

// addressLiteral accepts [192.0.2.1] and [ipv6:2001:db8::1].
func addressLiteral(domain string) bool {
	inside, closed := strings.CutSuffix(domain[1:], "]")
	inside, tagged := strings.CutPrefix(inside, "ipv6:")
	address, err := netip.ParseAddr(inside)
	return closed && err == nil && address.Is6() == tagged && address.Zone() == ""
}
