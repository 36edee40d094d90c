package testfile

// Globs returns the patterns of the files that hold tests, their helpers and their data. It is
// narrower than [ByPath], since it decides what a model may write.
func Globs() []string {
	return []string{
		"**/{test,tests,Tests,*.Tests,spec,__tests__,__mocks__,__snapshots__,testdata,e2e,androidTest,integrationTest}/**",
		"**/{test_*,test-*,test.*,tests.*,conftest.py}",
		"**/*{_test,_tests,_unittest,_spec,-test,.test,.spec,.cy}.*",
		"**/*{Test,Tests,Spec,IT}.{java,kt,scala,groovy,cs,fs,php,swift}",
		"**/*.{bats,t}",
	}
}
