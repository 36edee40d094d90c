package proto

// PullRequestOptions say how a job's pull request is opened. In a job's text, true stands for the defaults.
type PullRequestOptions struct {
	Title string `json:"title,omitempty" jsonschema:"Defaults to the job's title."`
	Draft bool   `json:"draft,omitempty" jsonschema:"Open it as a draft."`
}

// PullRequest is the pull request that a job opened or updated.
type PullRequest struct {
	URL    string `json:"url"`
	Number int    `json:"number"`
}
