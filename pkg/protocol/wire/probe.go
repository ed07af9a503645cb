package wire

import "encoding/base64"

// EncodeProbe returns a probe as it is written to the WAL: its envelope in base64.
// Other slots' plugins pass it on to consumers that expect text.
func EncodeProbe(p Probe) []byte { return base64.StdEncoding.AppendEncode(nil, Encode(p)) }

// DecodeProbe reverses EncodeProbe.
func DecodeProbe(content []byte) (Probe, error) {
	envelope, err := base64.StdEncoding.AppendDecode(nil, content)
	if err != nil {
		return Probe{}, unreadable("%v", err)
	}
	return Decode[Probe](envelope)
}
