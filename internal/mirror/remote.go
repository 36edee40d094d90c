package mirror

import (
	"context"
	"fmt"
	"strings"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/problem"
	"github.com/coderunner/code-runner/internal/text"
)

const (
	origin = "origin"

	// forgeRemote is a remote that is set for each command, as [remote] is.
	forgeRemote = "code-runner-forge"
)

// Remote is the repository on a forge that a source stands for: the job's URL, or else
// the origin of a source on this host. For an origin git runs in the source, so that the
// user's own settings and credentials there apply.
type Remote struct {
	Name     string   // without credentials
	URLs     []string // as configured, and as git rewrites that
	PushURLs []string // likewise, if pushes go elsewhere

	mirror           *Mirror
	git              git.Repo
	readFrom, pushTo string // the names of git remotes
	transport        string // the URL that git really contacts
	isOrigin         bool
	token            string
	login            *git.Repo // git with the forge's token, while that is worth trying
}

// Remote returns the source's remote. repo is the job's field of that name, if it has
// one. It contacts no other host.
func (m *Mirror) Remote(ctx context.Context, repo string) (*Remote, error) {
	if m.Source.Common == "" {
		repo = m.Source.url
	}
	if !scheme.MatchString(repo) && !scpLike.MatchString(repo) {
		return m.origin(ctx)
	}
	return &Remote{
		Name: git.Redact(repo), URLs: []string{repo, m.Source.Name},
		mirror: m, git: m.Git().Set("remote." + forgeRemote + ".url=" + repo), readFrom: forgeRemote, pushTo: forgeRemote, transport: m.Source.Name,
	}, nil
}

func (m *Mirror) origin(ctx context.Context) (*Remote, error) {
	source := m.withoutHooks(m.Source.git())
	settings, err := source.Settings(ctx, `^remote\.origin\.(url|pushurl)$`)
	if err != nil {
		return nil, fmt.Errorf("read the origin of %s: %w", m.Source.Name, err)
	}
	configured := map[string][]string{}
	for _, s := range settings {
		configured[s.Key] = append(configured[s.Key], s.Value)
	}
	urls := configured["remote.origin.url"]
	if len(urls) == 0 {
		return nil, problem.New(Unusable, "run git remote add origin URL there, or give the repository's URL in repo",
			"%s has no remote named origin, so there is nowhere to open a pull request", m.Source.Name)
	}
	fetchURL, err := source.Run(ctx, "remote", "get-url", origin)
	if err != nil {
		return nil, fmt.Errorf("read the origin of %s: %w", m.Source.Name, err)
	}
	pushURL, err := source.Run(ctx, "remote", "get-url", "--push", origin)
	if err != nil {
		return nil, fmt.Errorf("read the origin of %s: %w", m.Source.Name, err)
	}

	r := &Remote{
		Name: git.Redact(urls[0]), URLs: []string{urls[0], fetchURL}, mirror: m, readFrom: origin, pushTo: origin, transport: pushURL, isOrigin: true,
		git: source.Set("remote.origin.mirror=false", "push.followTags=false", "push.gpgSign=false", "push.recurseSubmodules=no", "push.pushOption="),
	}
	if pushURL != fetchURL { // a branch must be read where it is written
		r.PushURLs = text.Unique(append(configured["remote.origin.pushurl"], pushURL))
		r.readFrom = forgeRemote
		r.git = r.git.Set("remote." + forgeRemote + ".url=" + pushURL)
	}
	return r, nil
}

// LogIn offers a token to one scheme and host, such as https://git.example.com, if the
// remote is there. Git gets it from the environment. The user's own credential helpers
// are off meanwhile, since git would have them store it.
func (r *Remote) LogIn(site, user, token string) {
	if token == "" || !strings.HasPrefix(strings.ToLower(r.transport), "http") {
		return
	}
	const helper = `!f() { test "$1" != get || printf 'username=%s\npassword=%s\n' "$CODE_RUNNER_GIT_USER" "$CODE_RUNNER_GIT_TOKEN"; }; f`
	r.token = token
	key := "credential." + site + ".helper="
	r.login = new(r.git.Set(key, key+helper).With("CODE_RUNNER_GIT_USER="+user, "CODE_RUNNER_GIT_TOKEN="+token))
}

// deniedPhrases are what git says, in lower case, when a server does not let it in.
var deniedPhrases = []string{
	"authentication failed", "could not read username", "could not read password", "error: 401", "error: 403", "denied", "' not found", "repository not found",
}

func isDenied(err error) bool {
	return err != nil && text.HasAny(strings.ToLower(err.Error()), deniedPhrases...)
}

// withLogin runs git with the token, and with the user's own credentials if that is not let in.
func (r *Remote) withLogin(run func(git.Repo) error) error {
	if r.login == nil {
		return run(r.git)
	}
	withToken := r.withoutToken(run(*r.login))
	if !isDenied(withToken) {
		return withToken
	}
	err := run(r.git)
	if isDenied(err) {
		return withToken
	}
	r.login = nil
	return err
}

// withoutToken takes the token out of a problem that repeats a server's words.
func (r *Remote) withoutToken(err error) error {
	if err == nil || !strings.Contains(err.Error(), r.token) {
		return err
	}
	found := problem.From(err)
	return problem.New(found.Code, found.Fix, "%s", strings.ReplaceAll(found.Cause, r.token, "[token]"))
}
