package dashboard

import (
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"sync"
)

const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; " +
	"connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// Guard lets only the user's own browser in. Other users of the machine can reach a loopback port too, and so can any
// web page that the browser opens.
type Guard struct {
	port    int
	session string
	// announce gets each address that can be used to log in.
	announce func(address string)

	mu    sync.Mutex
	token string
}

// NewGuard announces the first address. Each works once, because other users can see it in the list of processes. The
// next one is announced when it has been used.
func NewGuard(port int, announce func(address string)) *Guard {
	g := &Guard{port: port, session: rand.Text(), announce: announce}
	g.newToken()
	return g
}

func (g *Guard) newToken() {
	g.token = rand.Text()
	g.announce(fmt.Sprintf("http://127.0.0.1:%d/?token=%s", g.port, g.token))
}

func (g *Guard) redeem(token string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	valid := same(token, g.token)
	if valid {
		g.newToken()
	}
	return valid
}

func same(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

// Wrap puts the guard in front of a handler.
func (g *Guard) Wrap(next http.Handler) http.Handler {
	next = http.NewCrossOriginProtection().Handler(next)
	name := fmt.Sprint("rollcall-", g.port) // Browsers share cookies between the ports of a host.
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for header, value := range map[string]string{
			"Content-Security-Policy": contentSecurityPolicy, "X-Content-Type-Options": "nosniff",
			"Referrer-Policy": "no-referrer", "Cache-Control": "no-store", "Cross-Origin-Resource-Policy": "same-origin",
			"Cross-Origin-Opener-Policy": "same-origin",
		} {
			w.Header().Set(header, value)
		}
		isSession := func(cookie *http.Cookie) bool { return same(cookie.Value, g.session) }
		loggedIn, token := slices.ContainsFunc(r.CookiesNamed(name), isSession), r.URL.Query().Get("token")
		switch host := (&url.URL{Host: r.Host}).Hostname(); {
		case host != "127.0.0.1" && host != "localhost":
			// Another site's name may resolve to this machine.
			http.Error(w, "Open the dashboard at 127.0.0.1 or localhost.", http.StatusMisdirectedRequest)
		case token != "" && r.Method == http.MethodGet && (loggedIn || g.redeem(token)):
			http.SetCookie(w, &http.Cookie{
				Name: name, Value: g.session, Path: "/", HttpOnly: true, SameSite: http.SameSiteStrictMode,
			})
			http.Redirect(w, r, "/", http.StatusSeeOther)
		case !loggedIn:
			http.Error(w, `Open the last address that "rollcall dashboard" has printed. Each address works once.`,
				http.StatusUnauthorized)
		default:
			next.ServeHTTP(w, r)
		}
	})
}
