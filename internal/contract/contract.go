// Package contract resolves a job's paths.
package contract
