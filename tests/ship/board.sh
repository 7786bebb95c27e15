# shellcheck shell=sh
# What test_board.py has the board do. Each step leaves NAME.out, NAME.err and NAME.status.
step() {
	name=$1
	shift
	"$@" >"$name.out" 2>"$name.err"
	echo $? >"$name.status"
}

kernel_state() {
	(cd /sys/kernel/tracing && ls instances && cat current_tracer set_graph_function set_ftrace_pid \
		set_event kprobe_events uprobe_events tracing_on)
}

# As when ssh goes away: the reader of the pipe ends, while the recording has far to go.
drop_connection() {
	{
		ktr record -o - -e sched --uprobe /opt/known:add known pingpong 100000000
		echo $? >dropped.ktr-status
	} | timeout 60 head -c 40000 >dropped.ktr
}

through_a_pipe() {
	ktr record -o - --uprobe /opt/known:add known calls 4 | cat >piped.ktr
}

kernel_state >state.before
step sched ktr record -o sched.ktr --sched known pingpong 50
step graph ktr record -o graph.ktr -g __arm64_sys_getppid known syscalls 5
step calls ktr uprobe -o calls.ktr /opt/known:add /opt/known:greet '/opt/known:is_*' -- known calls 3
step kprobe ktr record -o kprobe.ktr --kprobe 'do_sys_openat2(dfd:s32, path:ustring)' cat /proc/version
step syscalls ktr record -o syscalls.ktr --syscalls known syscalls 20
step naps ktr record -o naps.ktr --offcpu known sleeps 2
step stripped ktr record -o stripped.ktr --profile=199 stripped burn 5
step address ktr record -o address.ktr --uprobe "/opt/stripped:$(cat /address)(a:s64)" stripped calls 2
step piped through_a_pipe
step dropped drop_connection
step report ktr report sched.ktr

cat /proc/kallsyms >kallsyms
cat /sys/kernel/notes >notes
echo 2 >/proc/sys/kernel/kptr_restrict
step hidden ktr record -o hidden.ktr -g __arm64_sys_getppid known syscalls 5
kernel_state >state.after
ps >processes
