package web

import (
	"crypto/subtle"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// contentPolicy lets a page load only this server's own files, and run no script that is written in it.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// Link is the address that logs a browser in.
func (s *Server) Link() string {
	address := s.address()
	host := address.Addr().Unmap()
	if host.IsUnspecified() {
		host = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	return fmt.Sprintf("http://%s/login?token=%s", netip.AddrPortFrom(host, address.Port()), s.token)
}

// IsLoopback reports whether only this host can connect.
func (s *Server) IsLoopback() bool { return s.address().Addr().Unmap().IsLoopback() }

func (s *Server) address() netip.AddrPort { return s.listener.Addr().(*net.TCPAddr).AddrPort() }

// cookieName has the port in it, since a browser keeps one set of cookies for all of a host's ports.
func (s *Server) cookieName() string { return "code_runner_" + strconv.Itoa(int(s.address().Port())) }

// guarded refuses a request for another host's name, and an action that another site began.
func (s *Server) guarded(next http.Handler) http.Handler {
	origins := http.NewCrossOriginProtection()
	return handler(func(w http.ResponseWriter, r *http.Request) error {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		if !s.answersTo(r) {
			return &refusal{Status: http.StatusForbidden, Title: "This server does not answer to that name",
				Advice: "Use the link that it printed, or start `code-runner ui` with `--host` and this name."}
		}
		if origins.Check(r) != nil {
			return &refusal{Status: http.StatusForbidden, Title: "That request came from another site, and was refused",
				Advice: "Open the page itself, and use its button."}
		}
		next.ServeHTTP(w, r)
		return nil
	})
}

// answersTo keeps out a site whose name has been pointed at this address. Any port will do, as a tunnel may change it.
func (s *Server) answersTo(r *http.Request) bool {
	name := (&url.URL{Host: r.Host}).Hostname()
	ip, err := netip.ParseAddr(name)
	reached := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr).AddrPort().Addr().Unmap()
	if err == nil && (ip.IsLoopback() || ip == reached) {
		return true
	}
	isName := func(known string) bool { return strings.EqualFold(name, known) }
	return isName("localhost") || slices.ContainsFunc(s.options.Hosts, isName)
}

func (s *Server) logIn(w http.ResponseWriter, r *http.Request) error {
	if !isSecret(r.URL.Query().Get("token"), s.token) {
		return &refusal{Status: http.StatusUnauthorized, Title: "That link does not log in",
			Advice: "A link lasts only as long as the `code-runner ui` that printed it. Copy the whole of the newest one."}
	}
	http.SetCookie(w, &http.Cookie{Name: s.cookieName(), Value: s.session, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode})
	http.Redirect(w, r, "/", http.StatusSeeOther)
	return nil
}

func (s *Server) needingLogin(next http.Handler) http.Handler {
	return handler(func(w http.ResponseWriter, r *http.Request) error {
		isSession := func(cookie *http.Cookie) bool { return isSecret(cookie.Value, s.session) }
		if !slices.ContainsFunc(r.CookiesNamed(s.cookieName()), isSession) {
			return &refusal{Status: http.StatusUnauthorized, Title: "This browser is not logged in",
				Advice: "Open the link that `code-runner ui` printed when it started."}
		}
		next.ServeHTTP(w, r)
		return nil
	})
}

func isSecret(given, secret string) bool {
	return subtle.ConstantTimeCompare([]byte(given), []byte(secret)) == 1
}
