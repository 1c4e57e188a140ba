package probe

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// credentials is a mounted Secret, with the keys of Kubernetes' basic-auth and TLS types.
type credentials struct {
	username, password, token string
	tls                       *tls.Config
}

// credentials reads the named directory anew each time, so that a rotated Secret is seen.
//
// An entry gives a name and never a path or a variable: whoever may edit the
// ConfigMap could otherwise have our own service account's token sent to them.
func (r *Reader) credentials(name string) (*credentials, error) {
	found := &credentials{tls: &tls.Config{MinVersion: tls.VersionTLS12}}
	if name == "" {
		return found, nil
	}
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return nil, fmt.Errorf("credentials %q must be the name of a Secret that is mounted under %s", name, r.CredentialsDir)
	}
	dir := filepath.Join(r.CredentialsDir, name)
	keys := []string{"username", "password", "token", "ca.crt", "tls.crt", "tls.key"}
	files := map[string]string{}
	for _, key := range keys {
		content, err := os.ReadFile(filepath.Join(dir, key)) //nolint:gosec // The name was checked above.
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("credentials %q: %w", name, err)
		}
		files[key] = strings.TrimRight(string(content), "\r\n")
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("credentials %q: %s holds none of %s; mount the Secret there (scale.credentials in the chart)",
			name, dir, strings.Join(keys, ", "))
	}

	found.username, found.password, found.token = files["username"], files["password"], files["token"]
	if authority, given := files["ca.crt"]; given {
		found.tls.RootCAs = x509.NewCertPool()
		if !found.tls.RootCAs.AppendCertsFromPEM([]byte(authority)) {
			return nil, fmt.Errorf("credentials %q: ca.crt holds no PEM certificate", name)
		}
	}
	if files["tls.crt"] != "" || files["tls.key"] != "" {
		pair, err := tls.X509KeyPair([]byte(files["tls.crt"]), []byte(files["tls.key"]))
		if err != nil {
			return nil, fmt.Errorf("credentials %q: tls.crt and tls.key: %w", name, err)
		}
		found.tls.Certificates = []tls.Certificate{pair}
	}
	return found, nil
}

// httpClient sends the credentials and headers with each request. It follows no
// redirect, which would hand them to another host.
func (c *credentials) httpClient(transport *http.Transport, headers map[string]string) *http.Client {
	transport.TLSClientConfig = c.tls
	transport.DisableKeepAlives = true
	return &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: roundTripper(func(request *http.Request) (*http.Response, error) {
			request = request.Clone(request.Context())
			for name, value := range headers {
				request.Header.Set(name, value)
			}
			switch {
			case c.token != "":
				request.Header.Set("Authorization", "Bearer "+c.token)
			case c.username != "" || c.password != "":
				request.SetBasicAuth(c.username, c.password)
			}
			return transport.RoundTrip(request)
		}),
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }
