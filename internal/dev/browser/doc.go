// Package browser holds the tests that use the built program's web view in a real Chromium.
package browser
