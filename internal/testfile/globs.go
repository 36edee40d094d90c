package testfile

// Guard returns the patterns of all that may be part of the tests, or of their runner's settings. It is wider than [Globs], since it only ever forbids a write.
func Guard() []string {
	return append(Globs(),
		"**/{specs,testing,cypress,{test,tests}[-_]*,*[-_.]{test,tests,spec,specs},testutil,testutils,testhelpers,testlib,unitTest,functionalTest}/**",
		"**/{test*.py,Test[A-Z]*.*,*TestCase.*,spec.*,spec_*,*.feature,*.snap}",
		"**/{{,.}pytest.{ini,toml},tox.ini,noxfile.py,{site,user}customize.py,.rspec,.taprc,nextest.toml}",
		"**/{{jest,vitest,ava,playwright,cypress}.{config,setup}.*,karma.conf.*,.mocharc*,phpunit.xml*,setupTests.*}",
	)
}

// Globs returns the patterns of the files that hold tests, their helpers and their data. It is
// narrow, since it lets a model write them.
func Globs() []string {
	return []string{
		"**/{test,tests,Tests,*.Tests,spec,__tests__,__mocks__,__snapshots__,testdata,e2e,androidTest,integrationTest}/**",
		"**/{test_*,test-*,test.*,tests.*,conftest.py}",
		"**/*{_test,_tests,_unittest,_spec,-test,.test,.spec,.cy}.*",
		"**/*{Test,Tests,Spec,IT}.{java,kt,scala,groovy,cs,fs,php,swift}",
		"**/*.{bats,t}",
	}
}
