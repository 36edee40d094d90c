package proto

// Status is the kind of a job's outcome.
type Status string

// The statuses. StatusError means that the machinery failed, not the task.
const (
	StatusPass          Status = "pass"
	StatusFail          Status = "fail"
	StatusPreflightFail Status = "preflight_fail"
	StatusCancelled     Status = "cancelled"
	StatusError         Status = "error"
)

// Reason says why a job did not pass. It is empty when it did.
type Reason string

// The reasons of StatusPreflightFail, in order of precedence. ReasonSourceDirty
// also goes with StatusFail, when the changes appear during the job.
const (
	ReasonNotACodeTask       Reason = "not_a_code_task"
	ReasonNoContract         Reason = "no_contract"
	ReasonIncompleteContract Reason = "incomplete_contract"
	ReasonInvalidJob         Reason = "invalid_job"
	ReasonLiveEndpoint       Reason = "live_endpoint"
	ReasonRepoNotAllowed     Reason = "repo_not_allowed"
	ReasonRepoUnusable       Reason = "repo_unusable"
	ReasonForgeUnusable      Reason = "forge_unusable"
	ReasonSourceDirty        Reason = "source_dirty"
	ReasonSetupFailed        Reason = "setup_failed"
	ReasonDoDBroken          Reason = "dod_broken"
	ReasonBlindTestBroken    Reason = "blind_test_broken"
	ReasonDoDTooWeak         Reason = "dod_too_weak"
	ReasonDoDAlreadyPasses   Reason = "dod_already_passes"
)

// The reasons of StatusFail.
const (
	ReasonAllowlistTooNarrow Reason = "allowlist_too_narrow"
	ReasonAssertionUnmet     Reason = "assertion_unmet"
	ReasonGaveUp             Reason = "gave_up"
	ReasonRoundsExhausted    Reason = "rounds_exhausted"
	ReasonBudgetExhausted    Reason = "budget_exhausted"
	ReasonTimeout            Reason = "timeout"
	ReasonBlindTestsFailed   Reason = "blind_tests_failed"
	ReasonConflict           Reason = "conflict"
	ReasonRegression         Reason = "regression"
	ReasonFlakyCheck         Reason = "flaky_check"
)

// ReasonEnvironment means that a check needs something that the sandbox lacks. It goes
// with StatusPreflightFail when the baseline shows that, and otherwise with StatusError.
const ReasonEnvironment Reason = "environment"

// The reasons of StatusError.
const (
	ReasonBackendUnavailable Reason = "backend_unavailable"
	ReasonSandboxUnavailable Reason = "sandbox_unavailable"
	ReasonSourceUnavailable  Reason = "source_unavailable"
	ReasonForgeUnavailable   Reason = "forge_unavailable"
	ReasonPushRejected       Reason = "push_rejected"
	ReasonRevertFailed       Reason = "revert_failed"
	ReasonWorkerLost         Reason = "worker_lost"
	ReasonInternal           Reason = "internal"
)

// ReasonCancelled is the reason of StatusCancelled.
const ReasonCancelled Reason = "cancelled"
