package forgetest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/coderunner/code-runner/internal/config"
)

type object = map[string]any

// words are the names that one kind of forge has for things.
type words struct {
	root, repository, pulls, page string
	edit, body, head, base        string
	number, link, open, status    string
	pageSize                      int
}

func (s *StandIn) words() words {
	if s.Kind == config.ForgeGitLab {
		return words{
			root: "/api/v4", repository: "/projects/" + url.PathEscape(s.Repository), pulls: "/merge_requests", page: "/-/merge_requests/",
			edit: http.MethodPut, body: "description", head: "source_branch", base: "target_branch",
			number: "iid", link: "web_url", open: "opened", status: "name", pageSize: 20,
		}
	}
	return words{
		root: "/api/v3", repository: "/repos/" + s.Repository, pulls: "/pulls", page: "/pull/",
		edit: http.MethodPatch, body: "body", head: "head", base: "base",
		number: "number", link: "html_url", open: "open", status: "context", pageSize: 30,
	}
}

func (s *StandIn) serveAPI(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.state.Requests = append(s.state.Requests, r.Method+" "+r.URL.Path)
	status, answer := s.answer(w.Header(), r)
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(answer)
}

func (s *StandIn) loggedIn(r *http.Request) bool {
	if s.Kind == config.ForgeGitLab {
		return r.Header.Get("PRIVATE-TOKEN") == s.Token
	}
	return r.Header.Get("Authorization") == "Bearer "+s.Token && r.Header.Get("X-GitHub-Api-Version") != ""
}

func (s *StandIn) answer(header http.Header, r *http.Request) (int, any) {
	names := s.words()
	var sent object
	_ = json.NewDecoder(r.Body).Decode(&sent)
	field := func(name string) string { value, _ := sent[name].(string); return value }
	path, inRepository := strings.CutPrefix(r.URL.EscapedPath(), names.root+names.repository)
	route := r.Method + " " + path
	number, _ := strconv.Atoi(strings.TrimPrefix(route, names.edit+" "+names.pulls+"/"))

	switch {
	case !s.loggedIn(r):
		return http.StatusUnauthorized, object{"message": "Bad credentials"}
	case s.state.ReadOnly && r.Method != http.MethodGet:
		return http.StatusForbidden, object{"error": "insufficient_scope"}
	case route == "GET "+names.root+"/user":
		return http.StatusOK, object{map[string]string{config.ForgeGitHub: "login", config.ForgeGitLab: "username"}[s.Kind]: Owner}
	case !inRepository:
	case route == "GET ":
		return http.StatusOK, object{"id": 1, "archived": false}
	case route == "GET /issues/7":
		return http.StatusOK, object{names.number: 7, "title": IssueTitle, names.body: IssueBody, names.link: s.URL + "/" + s.Repository + "/issues/7"}
	case route == "GET "+names.pulls:
		return http.StatusOK, s.list(header, r)
	case s.Kind == config.ForgeGitHub && utf8.RuneCountInString(field(names.body)) > 65536, utf8.RuneCountInString(field("title")) > 255:
		return http.StatusUnprocessableEntity, object{"message": "Validation Failed", "errors": []object{{"message": "a text is too long"}}}
	case route == "POST "+names.pulls:
		return s.open(Pull{Title: field("title"), Body: field(names.body), Head: field(names.head), Base: field(names.base), Draft: sent["draft"] == true})
	case number > 0 && number <= len(s.state.Pulls):
		pull := &s.state.Pulls[number-1]
		pull.Body = cmp.Or(field(names.body), pull.Body)
		pull.Closed = pull.Closed || field("state") == "closed" && s.Kind == config.ForgeGitHub || field("state_event") == "close" && s.Kind == config.ForgeGitLab
		return http.StatusOK, s.show(*pull)
	case strings.HasPrefix(route, "POST /statuses/"):
		s.state.Statuses = append(s.state.Statuses, Status{strings.TrimPrefix(path, "/statuses/"), field(names.status), field("state"), field("description")})
		return http.StatusCreated, object{}
	}
	return http.StatusNotFound, object{"message": "Not Found"}
}

func (s *StandIn) open(pull Pull) (int, any) {
	exists := !s.state.Twins && slices.ContainsFunc(s.state.Pulls, func(p Pull) bool { return !p.Closed && !p.FromFork && p.Head == pull.Head && p.Base == pull.Base })
	switch {
	case pull.Title == "" || pull.Head == "" || pull.Base == "":
		return http.StatusBadRequest, object{"message": "a field is missing"}
	case exists && s.Kind == config.ForgeGitLab:
		return http.StatusConflict, object{"message": []string{"Another open merge request already exists for this source branch"}}
	case exists:
		return http.StatusUnprocessableEntity, object{"message": "Validation Failed", "errors": []object{{"message": "A pull request already exists"}}}
	}
	pull.Number = len(s.state.Pulls) + 1
	pull.Draft = pull.Draft && s.Kind == config.ForgeGitHub || strings.HasPrefix(pull.Title, "Draft: ") && s.Kind == config.ForgeGitLab
	s.state.Pulls = append(s.state.Pulls, pull)
	return http.StatusCreated, s.show(pull)
}

// list gives the newest first, a page at a time.
func (s *StandIn) list(header http.Header, r *http.Request) []object {
	names, query := s.words(), r.URL.Query()
	head := strings.TrimPrefix(query.Get(names.head), Owner+":")
	all := []object{}
	for _, p := range slices.Backward(s.state.Pulls) {
		if (head == "" || p.Head == head) && (!p.Closed || query.Get("state") == "all") {
			all = append(all, s.show(p))
		}
	}
	size, _ := strconv.Atoi(query.Get("per_page"))
	size = min(cmp.Or(size, names.pageSize), 100)
	page, _ := strconv.Atoi(cmp.Or(query.Get("page"), "1"))
	if page*size < len(all) {
		query.Set("page", strconv.Itoa(page+1))
		header.Set("Link", fmt.Sprintf(`<%s%s?%s>; rel="next"`, s.URL, r.URL.EscapedPath(), query.Encode()))
	}
	return all[min((page-1)*size, len(all)):min(page*size, len(all))]
}

func (s *StandIn) show(p Pull) object {
	names := s.words()
	shown := object{names.number: p.Number, "title": p.Title, names.body: p.Body, "state": names.open, names.link: fmt.Sprint(s.URL, "/", s.Repository, names.page, p.Number)}
	if p.Closed {
		shown["state"] = "closed"
	}
	source := 1
	if p.FromFork {
		source = 2
	}
	if s.Kind == config.ForgeGitLab {
		shown["source_branch"], shown["target_branch"] = p.Head, p.Base
		shown["source_project_id"], shown["target_project_id"] = source, 1
		return shown
	}
	shown["head"] = object{"ref": p.Head, "label": Owner + ":" + p.Head, "repo": object{"id": source}}
	shown["base"] = object{"ref": p.Base, "label": Owner + ":" + p.Base, "repo": object{"id": 1}}
	return shown
}
