package rest

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/go-resty/resty/v2"

	"github.com/pbsgate/pbsgate/internal/base/unixsock"
)

const (
	// requestTimeout outlasts the 10 seconds for which slurmrestd waits for the controller.
	requestTimeout = 20 * time.Second
	// listTimeout is for all jobs or all nodes. Slurm 22.05 takes 20 seconds for 100,000 jobs.
	listTimeout = 5 * time.Minute
	// maxReply holds the list of 500,000 jobs.
	maxReply = 4 << 30
)

// connection returns the HTTP client. It is made on first use, so that a CA file may appear later.
func (c *Client) connection() (*resty.Client, error) {
	if client := c.http.Load(); client != nil {
		return client, nil
	}
	// slurmrestd closes connections unannounced, and a submission sent into one would have an unknown outcome.
	transport := &http.Transport{DisableKeepAlives: true}
	base, err := aim(transport, c.config)
	if err != nil {
		return nil, err
	}
	client := resty.NewWithClient(&http.Client{
		Transport: transport,
		// A redirect would take the token elsewhere.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	})
	client.SetBaseURL(base).SetHeader("Accept", "application/json").SetDoNotParseResponse(true).SetDisableWarn(true)
	c.http.CompareAndSwap(nil, client)
	return c.http.Load(), nil
}

// aim points transport at slurmrestd, and returns the base of the URLs to ask it for.
func aim(transport *http.Transport, config Config) (string, error) {
	const forms = "http://HOST:PORT, https://HOST:PORT or unix:///PATH"
	address, err := url.Parse(config.URL)
	switch {
	case config.URL == "":
		return "", failf(ErrNoConnection, "the backend has no url: set it to slurmrestd's, as %s", forms)
	case err != nil || address.User != nil || address.RawQuery != "" || address.Fragment != "":
		// It is not quoted, since it may hold a password.
		return "", failf(ErrNoConnection, "the url is not %s", forms)
	case config.CAFile != "" && address.Scheme != "https":
		return "", failf(ErrNoConnection, "ca_file is set, but the url %s is not https", config.URL)
	case address.Scheme == "unix" && address.Host == "" && address.Path != "":
		transport.DialContext = func(context.Context, string, string) (net.Conn, error) {
			return unixsock.Dial(address.Path)
		}
		return "http://localhost", nil
	case address.Scheme != "http" && address.Scheme != "https", address.Hostname() == "":
		return "", failf(ErrNoConnection, "the url %q is not %s", config.URL, forms)
	case config.CAFile != "":
		transport.TLSClientConfig, err = trusting(config.CAFile)
	}
	return config.URL, err
}

func trusting(caFile string) (*tls.Config, error) {
	text, err := os.ReadFile(caFile)
	if err != nil {
		return nil, failf(ErrNoConnection, "ca_file: %v", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(text) {
		return nil, failf(ErrNoConnection, "ca_file %s holds no certificate in PEM form", caFile)
	}
	return &tls.Config{RootCAs: roots}, nil
}

func (c *Client) transportFailure(err error, token string) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	cure := ""
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		cure = ": set ca_file to the certificate of the authority that signed slurmrestd's"
		c.http.Store(nil) // The file may be mended meanwhile.
	}
	return failf(ErrNoConnection, "no reply from %s: %s%s", c.config.URL, excerpt(redact(err.Error(), token)), cure)
}
