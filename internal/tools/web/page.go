package web

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"sync"
)

var (
	//go:embed assets
	assets embed.FS
	//go:embed page.html
	pageText string
	//go:embed locked.html
	lockedText string
	//go:embed locked.js
	lockedScript string
)

// With trusted types and no policy for them, the browser refuses every way to turn text into markup.
const pagePolicy = sealed + "; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'" +
	"; require-trusted-types-for 'script'; trusted-types 'none'"

var (
	page   = sync.OnceValue(func() *template.Template { return template.Must(template.New("").Parse(pageText)) })
	locked = sync.OnceValue(func() *template.Template { return template.Must(template.New("").Parse(lockedText)) })
)

func (s *Server) servePage(w http.ResponseWriter) {
	// The patterns are sound, and a browser that has gone cannot be told of a failed write.
	styles, _ := fs.Glob(assets, "assets/*.css")
	shared, _ := fs.Glob(assets, "assets/*.js")
	views, _ := fs.Glob(assets, "assets/views/*.js")
	w.Header().Set("Content-Security-Policy", pagePolicy)
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_ = page().Execute(w, struct {
		Secret          string
		Styles, Modules []string
	}{s.secret, styles, append(shared, views...)})
}

// serveLocked answers a request for the page that lacks the secret. The script is inline, since no file is served
// without the secret either.
func serveLocked(w http.ResponseWriter) {
	sum := sha256.Sum256([]byte(lockedScript))
	w.Header().Set("Content-Security-Policy",
		fmt.Sprintf("%s; script-src 'sha256-%s'", sealed, base64.StdEncoding.EncodeToString(sum[:])))
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(http.StatusUnauthorized)
	_ = locked().Execute(w, template.JS(lockedScript))
}

func serveAsset(w http.ResponseWriter, r *http.Request) {
	// Each process has paths of its own, so what a browser keeps is never stale.
	w.Header().Set("Cache-Control", "private, max-age=86400, immutable")
	http.ServeFileFS(w, r, assets, r.URL.Path)
}
