package security

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/internal/lab"
)

const (
	issuer = "https://issuer.lab.test"
	// URL-encoding would change this secret, and Kafka's client does not encode.
	clientSecret = "a+b/" + secretMark + "="
)

// startTokenServer serves OAuth's client credentials grant over TLS and returns
// its URL. A token's audience is the scope that was asked for. It leaves the
// public key in jwks.json and one token in token.jwt.
func (w workspace) startTokenServer(t *testing.T) string {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	lab.Must(t, err)
	encode := base64.RawURLEncoding.EncodeToString
	lab.WriteFile(t, w.path("jwks.json"), fmt.Sprintf(`{"keys":[{"kty":"RSA","kid":"lab","use":"sig","alg":"RS256","e":"AQAB","n":%q}]}`, encode(key.N.Bytes())))

	sign := func(audience string) string {
		now := time.Now().Unix()
		signed := encode([]byte(`{"alg":"RS256","typ":"JWT","kid":"lab"}`)) + "." +
			encode(fmt.Appendf(nil, `{"sub":"doctor","iss":%q,"aud":%q,"iat":%d,"exp":%d}`, issuer, audience, now, now+3600))
		digest := sha256.Sum256([]byte(signed))
		signature, err := rsa.SignPKCS1v15(nil, key, crypto.SHA256, digest[:])
		if err != nil {
			t.Error(err)
		}
		return signed + "." + encode(signature)
	}
	lab.WriteFile(t, w.path("token.jwt"), sign("kafka"))

	server := httptest.NewUnstartedServer(http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
		reply.Header().Set("Content-Type", "application/json")
		id, secret, _ := request.BasicAuth()
		if id != "doctor" || secret != clientSecret || request.FormValue("grant_type") != "client_credentials" {
			reply.WriteHeader(http.StatusUnauthorized)
			fmt.Fprintf(reply, `{"error":"invalid_client","error_description":%q}`, "wrong secret "+secret)
			return
		}
		fmt.Fprintf(reply, `{"access_token":%q,"token_type":"Bearer","expires_in":3600}`, sign(request.FormValue("scope")))
	}))
	identity, err := tls.LoadX509KeyPair(w.path("broker.crt"), w.path("broker.key"))
	lab.Must(t, err)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{identity}}
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.URL + "/token"
}
