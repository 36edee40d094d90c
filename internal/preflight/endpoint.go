package preflight

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/shell"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

func (r *Report) warnEndpoint(c *command) {
	if r.liveServer(c, r.services) != "" && r.job.Network != proto.NetworkAll && r.isolated {
		r.warn(c.field, "", "%s calls a server that it does not start and sandbox.services does not name, so it will not get through", c.field)
	}
}

func (r *Report) checkEndpoints() {
	for _, c := range r.blind {
		r.warnEndpoint(c)
	}
	if r.done == nil {
		return
	}
	if server := r.liveServer(r.done, r.services); server != "" {
		r.refuse(proto.ReasonLiveEndpoint, "definition_of_done.command",
			fmt.Sprintf("it calls %s, which it does not start, so that server would not be running the model's change", server),
			"split it into a code task with a check that needs no server, and a local task that calls the server afterwards, as in split_tasks "+
				"(copy any blind_tests to the first); or start the server in the command; or name a shared service in sandbox.services")
		r.split = r.splitAtServer()
	}
}

// liveServer names the first server that a command calls with curl or wget and
// that neither it nor the host provides. It returns "" if there is none.
func (r *Report) liveServer(c *command, services []string) string {
	if !strings.Contains(c.spec.Command, "curl") && !strings.Contains(c.spec.Command, "wget") {
		return ""
	}
	started := strings.Contains(c.spec.Command, "coproc ") || slices.ContainsFunc(c.calls, func(call shell.Call) bool { return call.Background })
	for _, call := range c.calls {
		started = started || startsServer(call)
		for _, address := range addresses(call) {
			host, port := hostAndPort(os.Expand(address, r.variable))
			unknown := strings.Contains(host+port, "$")
			ownServer := started && (unknown || isLoopback(host) || slices.Contains(call.Args, "--unix-socket"))
			hostService := unknown && len(services) > 0 || slices.ContainsFunc(services, func(s string) bool { return serves(s, host, port) })
			switch {
			case host == "", ownServer, hostService:
			case unknown:
				return "a server"
			default:
				return net.JoinHostPort(host, port)
			}
		}
	}
	return ""
}

// variable expands what the job's env sets, and leaves any other name in place.
func (r *Report) variable(expansion string) string {
	name, _, _ := strings.Cut(expansion, ":-")
	return cmp.Or(r.job.Env[name], "$"+name)
}

// valued lists each client's options that take the next word as their value.
var valued = map[string]struct{ short, long string }{
	"curl": {"AbcCdDeEFHKmoPQrtTuUwxXyYz", ` output header request user user-agent referer cookie cookie-jar form json data data-raw
		data-binary data-urlencode upload-file write-out dump-header max-time connect-timeout retry retry-delay retry-max-time
		proxy noproxy resolve cacert cert key config unix-socket `},
	"wget": {"aABDeiIloOPQRtTUwX", ` output-document output-file header post-data post-file method body-data tries timeout
		wait waitretry user password user-agent directory-prefix `},
}

// addresses returns the URLs that a call of curl or wget fetches.
func addresses(call shell.Call) []string {
	options, isClient := valued[call.Program()]
	if !isClient || call.Builtin {
		return nil
	}
	var found []string
	for i := 0; i < len(call.Args); i++ {
		arg := call.Args[i]
		switch {
		case arg == "--version" || arg == "--help" || arg == "-V" || arg == "-h":
			return nil
		case strings.HasPrefix(arg, "--url="):
			found = append(found, strings.TrimPrefix(arg, "--url="))
		case strings.HasPrefix(arg, "--"):
			if slices.Contains(strings.Fields(options.long), arg[2:]) {
				i++
			}
		case strings.HasPrefix(arg, "-"):
			if strings.IndexAny(arg, options.short) == len(arg)-1 {
				i++
			}
		case addressLike.MatchString(arg):
			found = append(found, arg)
		}
	}
	return found
}

var addressLike = lazyregexp.New(`://|^\$|^localhost|^\[|^[\w.-]+:[\d$]|^[\w-]+(\.[\w-]+)*\.[a-z]+($|[/?])|^\d+(\.\d+){3}`)

// hostAndPort keeps any "$" in them. The host is empty for a file: URL.
func hostAndPort(address string) (host, port string) {
	scheme, rest, hasScheme := strings.Cut(address, "://")
	if !hasScheme {
		scheme, rest = "http", address
	}
	if scheme == "file" {
		return "", ""
	}
	authority := rest[:strings.IndexAny(rest+"/", "/?#")]
	authority = authority[strings.LastIndex(authority, "@")+1:]
	if host, port, err := net.SplitHostPort(authority); err == nil {
		return host, port
	}
	port = "80"
	if scheme == "https" {
		port = "443"
	}
	return (&url.URL{Host: authority}).Hostname(), port
}

func isLoopback(host string) bool {
	ip := net.ParseIP(host)
	return strings.HasSuffix("."+strings.ToLower(host), ".localhost") || ip.IsLoopback() || ip.IsUnspecified()
}

// serves reports whether a service answers at an address. Each is forwarded to
// the same port on the sandbox's loopback.
func serves(service, host, port string) bool {
	serviceHost, servicePort, err := net.SplitHostPort(service)
	return err == nil && servicePort == port && (isLoopback(host) || strings.EqualFold(host, serviceHost))
}

var (
	serverWord = lazyregexp.New(`(?i)(^|[^a-z])((re)?start|serve|launch|up|daemon(ize)?|detach|background)([^a-z]|$)`)
	servers    = text.Set("nginx httpd apache2 apachectl lighttpd haproxy setsid nohup screen tmux daemonize")
)

// startsServer guesses from a call's words whether it leaves a server running.
func startsServer(call shell.Call) bool {
	if call.Builtin && inert[call.Name] || addresses(call) != nil {
		return false
	}
	isScript := strings.Contains(call.Program(), "server") || len(call.Args) > 0 && strings.HasSuffix(call.Args[0], "server.sh")
	return isScript || servers[call.Program()] || serverWord.MatchString(call.Program()) ||
		slices.ContainsFunc(call.Args, func(arg string) bool {
			isTestFile := isTestPath(arg) && !strings.HasSuffix(arg, ".sh") && strings.ContainsAny(arg, "./")
			return !strings.Contains(arg, " ") && !isTestFile && serverWord.MatchString(arg)
		})
}
