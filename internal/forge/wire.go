package forge

import (
	"cmp"
	"strings"
)

// wirePull is a pull request or an issue as any of the forges sends it. Where their
// names differ, GitLab's comes second.
type wirePull struct {
	Number      int    `json:"number"`
	IID         int    `json:"iid"`
	HTMLURL     string `json:"html_url"`
	WebURL      string `json:"web_url"`
	Body        string `json:"body"`
	Description string `json:"description"`
	Title       string `json:"title"`
	State       string `json:"state"`

	Head wireBranch `json:"head"`
	Base wireBranch `json:"base"`

	SourceBranch  string `json:"source_branch"`
	TargetBranch  string `json:"target_branch"`
	SourceProject int64  `json:"source_project_id"`
	TargetProject int64  `json:"target_project_id"`

	// GitHub and Gitea serve pull requests as issues too, with this set.
	PullRequest *struct{} `json:"pull_request"`
}

type wireBranch struct {
	Ref   string `json:"ref"`
	Label string `json:"label"`
	Repo  struct {
		ID int64 `json:"id"`
	} `json:"repo"`
}

// isFrom reports whether the head is that branch of the repository itself. Anyone
// can open a pull request from a fork's branch of the same name.
func (w wirePull) isFrom(head string) bool {
	name := cmp.Or(w.Head.Ref, w.SourceBranch)
	if strings.HasPrefix(name, "refs/pull/") { // Gitea's answer once the branch is deleted
		name = w.Head.Label
	}
	return name == head && w.Head.Repo.ID == w.Base.Repo.ID && w.SourceProject == w.TargetProject
}

func (w wirePull) pull() Pull {
	return Pull{
		Number: cmp.Or(w.Number, w.IID), URL: cmp.Or(w.HTMLURL, w.WebURL), Base: cmp.Or(w.Base.Ref, w.TargetBranch),
		Open: w.State != "closed" && w.State != "merged", body: cmp.Or(w.Body, w.Description),
	}
}

// wireRepository is what a forge says of a repository. What it leaves out is nil.
type wireRepository struct {
	Archived         bool  `json:"archived"`
	HasPullRequests  *bool `json:"has_pull_requests"`
	HasMergeRequests *bool `json:"merge_requests_enabled"`
	Permissions      struct {
		Push *bool `json:"push"`
	} `json:"permissions"`
}

func (w wireRepository) takesPulls() bool {
	enabled := cmp.Or(w.HasPullRequests, w.HasMergeRequests)
	return enabled == nil || *enabled
}
