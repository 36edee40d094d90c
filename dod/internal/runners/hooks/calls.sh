# What the shell hooks share.

# name_call FOLDER RUNNER sets call to a new name, which starts RUNNER.N, and place to N.
# N grows with each call that the folder holds.
name_call() {
	local earlier=("$1"/*.*.*)
	place=0
	[ -e "${earlier[0]}" ] && place=${#earlier[@]}
	call=$2.$place.$$
}

# describe_call FILE STATUS PROGRAM ARGUMENT... writes what tells a retry from another configuration:
# a checksum of the folder and the variables, the program, and its arguments. A first call that
# succeeds neither is a retry nor has one.
describe_call() {
	[ "$place$2" = 00 ] && return
	{
		(unset CODE_RUNNER_RECORD PERL_TEST_HARNESS_DUMP_TAP OLDPWD SHLVL _; pwd; export -p) | cksum
		printf '%s\n' "$3" "${*:4}"
	} >"$1"
} 2>/dev/null
