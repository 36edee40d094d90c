# The task with plain git and no sandbox: write the text $3 to the file $2, by way of a worktree at $1.
git worktree add -q --detach "$1"
(
	cd "$1"
	if grep -qx "$3" "$2"; then exit 1; fi
	echo "$3" >"$2"
	grep -qx "$3" "$2"
	git commit -qm task -- "$2"
)
git merge -q --ff-only "$(git -C "$1" rev-parse HEAD)"
grep -qx "$3" "$2"
git worktree remove "$1"
