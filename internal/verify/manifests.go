package verify

import (
	"slices"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/coderunner/code-runner/internal/change"
)

// manifests are the files that say which packages a project depends on.
var manifests = []string{
	"{package,package-lock,npm-shrinkwrap,deno}.json", "{yarn,bun,deno}.lock", "bun.lockb", "deno.jsonc", "pnpm-{lock,workspace}.yaml",
	"pyproject.toml", "setup.{py,cfg}", "*{requirements,constraints}*.{txt,in}", "requirements/*.{txt,in}", "Pipfile{,.lock}",
	"{poetry,uv,pdm,pixi}.lock", "pylock*.toml", "pixi.toml", "environment.{yml,yaml}",
	"go.{mod,sum,work}", "Cargo.{toml,lock}", "Gemfile{,.lock}", "*.gemspec", "composer.{json,lock}",
	"pom.xml", "{build,settings}.gradle{,.kts}", "libs.versions.toml", "gradle.lockfile", "build.sbt",
	"*.{cs,fs,vb}proj", "Directory.Packages.props", "packages.{config,lock.json}",
	"conanfile.{txt,py}", "vcpkg.json", "mix.{exs,lock}", "pubspec.{yaml,lock}", "Package.{swift,resolved}",
}

// manifestsIn lists the manifests that a change touches, from the job's folder.
func (v *Verifier) manifestsIn(c change.Change) []string {
	return v.source.Relative(slices.DeleteFunc(c.Paths(), func(path string) bool {
		return !slices.ContainsFunc(manifests, func(name string) bool { return doublestar.MatchUnvalidated("**/"+name, path) })
	}))
}
