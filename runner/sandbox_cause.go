package runner

// sandboxCause adds nothing to a failure, since [execution.diagnose] names what the sandbox lacks.
func (*execution) sandboxCause(string) string { return "" }
