package conn

import (
	"bytes"
	"crypto"
	"crypto/cipher"
	"crypto/des"
	"crypto/sha1"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/binary"
	"encoding/pem"
	"errors"
	"regexp"
	"strings"
	"unicode/utf16"

	"github.com/youmark/pkcs8"
)

const pemStart = "-----BEGIN "

// pemPart matches a block's first line, a header or its last line. PEM inside
// a property has lost its line breaks, and Go's decoder needs them around these.
var pemPart = regexp.MustCompile(`-----(BEGIN|END) [A-Z0-9 ]+-----|Proc-Type: 4,ENCRYPTED|DEK-Info: [\w-]+,[[:xdigit:]]+`)

func decodePEM(text string) (store, error) {
	var lines []string
	for line := range strings.Lines(pemPart.ReplaceAllString(text, "\n$0\n")) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	var content store
	block, rest := pem.Decode([]byte(strings.Join(lines, "\n")))
	if block == nil {
		return store{}, errDamaged
	}
	for ; block != nil; block, rest = pem.Decode(rest) {
		switch {
		case block.Type == "CERTIFICATE":
			content.addCertificate(block.Bytes)
		case strings.HasSuffix(block.Type, "PRIVATE KEY"):
			content.keys = append(content.keys, pemKey(block))
		}
	}
	return content, nil
}

func pemKey(block *pem.Block) lockedKey {
	return func(password string) (key crypto.PrivateKey, err error) {
		err = guarded(func() error {
			switch {
			case block.Type == "ENCRYPTED PRIVATE KEY":
				key, err = decryptPKCS8(block.Bytes, password)
			case block.Headers["DEK-Info"] != "":
				// A wrong password shows as bad padding, or as a key that does not parse.
				der, _ := x509.DecryptPEMBlock(block, []byte(password)) //nolint:staticcheck // weak, but we only read what the user has
				if key, err = parseKey(der); err != nil {
					err = errPassword
				}
			default:
				key, err = parseKey(block.Bytes)
			}
			return err
		})
		return key, err
	}
}

func parseKey(der []byte) (crypto.PrivateKey, error) {
	if key, err := x509.ParsePKCS8PrivateKey(der); err == nil {
		return key, nil
	}
	if key, err := x509.ParsePKCS1PrivateKey(der); err == nil {
		return key, nil
	}
	if key, err := x509.ParseECPrivateKey(der); err == nil {
		return key, nil
	}
	return nil, errors.New("it is not an RSA, EC or Ed25519 key")
}

// oidSHA1TripleDES is OpenSSL's PBE-SHA1-3DES. Kafka on Java 17 cannot open the
// AES keys that OpenSSL writes by default, so its users encrypt with this.
var oidSHA1TripleDES = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 12, 1, 3}

func decryptPKCS8(der []byte, password string) (crypto.PrivateKey, error) {
	var info struct {
		Scheme pkix.AlgorithmIdentifier
		Data   []byte
	}
	if _, err := asn1.Unmarshal(der, &info); err != nil {
		return nil, errDamaged
	}
	if info.Scheme.Algorithm.Equal(oidSHA1TripleDES) {
		return decryptTripleDES(info.Scheme.Parameters.FullBytes, info.Data, password)
	}
	key, _, err := pkcs8.ParsePrivateKey(der, []byte(password))
	if err != nil && (password == "" || strings.Contains(err.Error(), "incorrect password")) {
		return nil, errPassword
	}
	return key, err
}

func decryptTripleDES(parameters, data []byte, password string) (crypto.PrivateKey, error) {
	var derivation pkcs12Derivation
	if _, err := asn1.Unmarshal(parameters, &derivation); err != nil {
		return nil, errDamaged
	}
	const forKey, forIV = 1, 2
	block, err := des.NewTripleDESCipher(derivation.derive(password, forKey, 3*des.BlockSize))
	if err != nil {
		return nil, err
	}
	plain := make([]byte, len(data))
	cipher.NewCBCDecrypter(block, derivation.derive(password, forIV, des.BlockSize)).CryptBlocks(plain, data)
	key, err := x509.ParsePKCS8PrivateKey(plain) // it ignores the padding after the key
	if err != nil {
		return nil, errPassword
	}
	return key, nil
}

// pkcs12Derivation is the key derivation of RFC 7292, appendix B.2, with SHA-1.
type pkcs12Derivation struct {
	Salt       []byte
	Iterations int
}

func (d pkcs12Derivation) derive(password string, purpose byte, size int) []byte {
	const width = sha1.BlockSize
	fill := func(pattern []byte) []byte { // repeats it to a whole number of blocks
		return bytes.Repeat(pattern, width)[:(len(pattern)+width-1)/width*width]
	}
	var wide []byte
	for _, unit := range utf16.Encode([]rune(password + "\x00")) {
		wide = binary.BigEndian.AppendUint16(wide, unit)
	}
	input := append(fill(d.Salt), fill(wide)...)

	var derived []byte
	for len(derived) < size {
		digest := sha1.Sum(append(fill([]byte{purpose}), input...))
		for range d.Iterations - 1 {
			digest = sha1.Sum(digest[:])
		}
		derived = append(derived, digest[:]...)
		// Each block of the input grows by the digest plus one, as big numbers.
		addend := fill(digest[:])
		for start := 0; start < len(input); start += width {
			carry := 1
			for i := width - 1; i >= 0; i-- {
				carry += int(input[start+i]) + int(addend[i])
				input[start+i], carry = byte(carry), carry>>8
			}
		}
	}
	return derived[:size]
}
