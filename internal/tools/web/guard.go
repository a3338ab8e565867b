package web

import (
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// sealed is the part of the content security policy that every answer has.
const sealed = "default-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

// guard lets through what has the secret: the page as /?token=SECRET, and all else as /SECRET/PATH.
//
// There is no cookie, since a browser would also send it to the ports of the machine's other users.
func (s *Server) guard(inner http.Handler) http.Handler {
	inner = http.StripPrefix("/"+s.secret, inner)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", sealed)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")

		isPage := r.URL.Path == "/" && (r.Method == http.MethodGet || r.Method == http.MethodHead)
		given, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
		if isPage {
			given = r.URL.Query().Get("token")
		}
		knowsSecret := subtle.ConstantTimeCompare([]byte(given), []byte(s.secret)) == 1
		switch {
		case !isLoopback((&url.URL{Host: r.Host}).Hostname()):
			// Another site's name can be made to lead here. The port may be any, as that of a tunnel is.
			http.Error(w, "This page answers only as localhost or 127.0.0.1.", http.StatusForbidden)
		case !knowsSecret && isPage:
			serveLocked(w)
		case !knowsSecret:
			http.Error(w, "Open the whole address that pbsgate web printed.", http.StatusUnauthorized)
		case isForeign(r, isPage):
			http.Error(w, "This page takes no requests from other sites.", http.StatusForbidden)
		case isPage:
			s.servePage(w)
		default:
			inner.ServeHTTP(w, r)
		}
	})
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || (err == nil && address.IsLoopback())
}

// isForeign reports whether a browser asks for another origin, which may only link to the page.
func isForeign(r *http.Request, isPage bool) bool {
	if origin := r.Header.Get("Origin"); origin != "" && origin != "http://"+r.Host {
		return true
	}
	switch r.Header.Get("Sec-Fetch-Site") {
	case "", "none", "same-origin":
		return false
	}
	return !isPage || r.Header.Get("Sec-Fetch-Dest") != "document"
}
