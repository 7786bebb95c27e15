# shellcheck shell=bash
# Recordings for test_services.py, of a workload that also times itself untraced.
timed=$(command -v timed)
measure() {
	local name=$1 function=$2 calls=$3
	shift 3
	timed "$function" "$calls" >"$name.untraced"
	ktr record -o "$name.ktr" "$@" -- timed "$function" "$calls" >"$name.traced"
}
measure events kernel 2000 -e syscalls:sys_enter_getpgid,syscalls:sys_exit_getpgid
measure uprobes both 50 --uprobe "$timed:light" --uprobe "$timed:heavy" --uprobe "$timed:both"
measure kprobes kernel 2000 --kprobe __x64_sys_getpgid
measure graph kernel 2000 -p function_graph -l __x64_sys_getpgid
