package wire

import "encoding/base64"

// EncodeProbe returns a probe as it is written to the WAL: its envelope in base64.
// Other slots' plugins pass it on to consumers that expect text.
func EncodeProbe(p Probe) []byte { return base64.StdEncoding.AppendEncode(nil, Encode(p)) }

// DecodeProbe reverses EncodeProbe. It also reads the bare envelope that earlier
// releases wrote, whose first byte is not one of base64's.
func DecodeProbe(content []byte) (Probe, error) {
	if len(content) > 0 && content[0] == Version {
		return Decode[Probe](content)
	}
	envelope, err := base64.StdEncoding.AppendDecode(nil, content)
	if err != nil {
		return Probe{}, unreadable("%v", err)
	}
	return Decode[Probe](envelope)
}
