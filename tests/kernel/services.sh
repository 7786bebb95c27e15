# shellcheck shell=bash disable=SC2016
# Recordings for test_services.py. Each joiner is known by its number of calls of getppid().
cgroups=/sys/fs/cgroup
calls=(-e syscalls:sys_enter_getppid)

# start CALLS [CGROUP [JOINER'S WORDS]]
start() {
	mkfifo "/tmp/go.$1" "/tmp/pid.$1"
	(
		[[ ! $2 ]] || echo $BASHPID >"$cgroups/$2/cgroup.procs"
		exec joiner "/tmp/go.$1" "$1" "${@:3}" >"/tmp/pid.$1"
	) &
	read -r pid <"/tmp/pid.$1"
	echo "$pid" >"pid.$1"
}
await_joining() {
	for number; do await "grep -qw $(<"pid.$number") /sys/kernel/tracing/instances/*/set_event_pid"; done
}
finish() {
	for number; do : >"/tmp/go.$number"; done
	for number; do await "[[ ! -e /proc/$(<"pid.$number") ]]"; done
}
export cgroups
export -f await start await_joining finish

mount -t cgroup2 none $cgroups
mkdir -p $cgroups/{web/inner,webby}

# ktr is a child of this shell too.
start 1
(start 2; (start 3; wait) & wait) &
await '[[ -s pid.3 ]]'
ktr record -o family.ktr -P $$ "${calls[@]}" -e syscalls:sys_enter_ppoll -- bash -c 'finish 1 2 3'

start 11 web
start 12 web/inner
start 13 webby
start 14
ktr record --dry-run --cgroup web/inner/ --comm 'nobody*' "${calls[@]}" >dry-run
ktr record --cgroup /nowhere "${calls[@]}" 2>nowhere
ktr record -o cgroup.ktr --cgroup $cgroups/web "${calls[@]}" --sched -- bash -c '
	echo "$(<pid.14)" >$cgroups/web/cgroup.procs
	mkdir $cgroups/web/new
	start 15 web/new
	start 16 "" born $cgroups/web/inner
	start 17 webby
	await_joining 14 15 16
	finish 11 12 13 14 15 16 17'

start 21 '' name other
ktr record -o comm.ktr --comm 'work*' --comm a-name-that-is-too-long -T "${calls[@]}" \
	-p function -l __do_sys_getppid -- bash -c '
	start 22 "" name worker-1
	start 23 "" thread worker-2
	start 24 "" name a-name-that-is-too-long
	start 25 "" name homework
	await "ktr info comm.ktr 2>&1 | grep -q \"3 processes joined\""
	finish 21 22 23 24 25'

start 31 web
start 32 webby
ktr record -o machine.ktr -a "${calls[@]}" -e sched:sched_switch -- bash -c '
	echo "$(<pid.32)" >$cgroups/web/inner/cgroup.procs
	start 33 web
	finish 31 32 33'

start 41 webby
ktr record -o polled.ktr -P "$(<pid.41)" "${calls[@]}" -- bash -c 'finish 41'

for self in '' --self; do
	ktr record -o "when$self.ktr" -a -d 500ms --keep 1 $self \
		-e sched_switch -f 'prev_comm == "ktr" && next_pid == 0' --when sched_switch
done
