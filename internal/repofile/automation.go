package repofile

// Automation returns the patterns, from a repository's root, of the files from which CI
// services and git hooks take commands. Those run outside any sandbox, often with secrets.
func Automation() []string {
	return []string{
		"{.github,.gitlab,.gitea,.forgejo,.circleci,.buildkite,.woodpecker,.semaphore,.teamcity,.tekton,.azure-pipelines,.ci}",
		"{.woodpecker,.drone,.travis,.cirrus,.appveyor,appveyor,azure-pipelines,bitbucket-pipelines,cloudbuild,buildspec}.{yml,yaml}",
		"**/{*.gitlab-ci.yml,Jenkinsfile*,.pre-commit-config.*,prek.toml,hk.pkl,.overcommit.yml,captainhook.json,grumphp.yml}",
		"**/{lefthook*.*,.lefthook*,.huskyrc*,husky.config.*,.lintstagedrc*,lint-staged.config.*,*simple-git-hooks.*,.nano-staged.*}",
		"**/{.husky,.cargo-husky,.githooks,.git-hooks,.hooks,githooks,git-hooks,.lefthook}",
	}
}
