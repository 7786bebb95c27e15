#!/usr/bin/env bash
# dead_ends.sh FAULT...: plants each in one recording, in a guest that is thrown away.
# A program's pid goes in NAME.pid, and its output in NAME.
cgroups=/sys/fs/cgroup

plant() {
	local name=$1
	shift
	"$@" >"$name" &
	echo $! >"$name.pid"
	wait $!
}

within() {
	echo $BASHPID >"$cgroups/$1/cgroup.procs"
	exec "${@:2}"
}

# With GRO, veth receives as a network card does: nothing ties a packet to its sender.
add_host() {
	ip netns add "$1"
	ip link add "$1" type veth peer name inside netns "$1"
	ip address add "10.9.$2.1/24" dev "$1"
	ip link set "$1" up
	ip -n "$1" -batch - <<<"address add 10.9.$2.2/24 dev inside"$'\nlink set inside up\nlink set lo up'
}

prepare_sockets() {
	modprobe -a veth bridge sch_netem
	add_host near 1
	add_host slow 2
	tc -n slow qdisc add dev inside root netem delay 100ms
	add_host port 4
	ip -batch - <<-END
		address flush dev port
		link add name switch type bridge
		link set port master switch
		address add 10.9.4.1/24 dev switch
		link set switch up
	END
	add_host far 3
	ethtool -K far gro on
	ip netns exec far ethtool -K inside tso off >/dev/null
}

sockets() {
	plant loopback planted_sockets 127.0.0.1
	plant ipv6 planted_sockets ::1
	plant veth planted_sockets 10.9.1.2 /run/netns/near
	plant bridge planted_sockets 10.9.4.2 /run/netns/port
	plant netem planted_sockets 10.9.2.2 /run/netns/slow
	plant remote planted_sockets 10.9.3.2 /run/netns/far lossy
}

prepare_quota() {
	mkdir -p $cgroups/shop/cart
	echo +cpu | tee $cgroups/{,shop/}cgroup.subtree_control >/dev/null
	echo 10000 50000 >$cgroups/shop/cpu.max
}

quota() {
	taskset -c 0 sh -c 'while :; do :; done' &
	local hog=$!
	plant quota within shop/cart planted spin
	kill $hog
	cp $cgroups/shop/cpu.stat .
}

prepare_limit() {
	sysctl -qw kernel.sched_rt_runtime_us=50000 kernel.sched_rt_period_us=100000
}

limit() {
	PRIORITY=10 plant limit planted spin
}

real_time() {
	for fault in boost unpreempted worker; do plant $fault planted $fault; done
}

# sda, sdb and sdc take 20 ms for each request. md0 mirrors sda, through dm, and a fast disk.
prepare_storage() {
	modprobe scsi_debug dev_size_mb=16 num_tgts=3 delay=0
	modprobe -a sd_mod raid1
	until [[ -e /dev/sdc ]]; do sleep 0.1; done
	truncate -s 4M /run/fast
	local fast
	fast=$(losetup -f --show /run/fast)
	dmsetup create --noudevsync slow --table '0 8192 linear /dev/sda 0'
	local md=/sys/block/md0/md slot=0
	echo md0 >/sys/module/md_mod/parameters/new_array
	echo none >$md/metadata_version; echo raid1 >$md/level; echo 2 >$md/raid_disks
	for member in "${fast##*/}" dm-0; do
		cat "/sys/block/$member/dev" >$md/new_dev
		echo 2048 >"$md/dev-$member/size"
		echo $((slot++)) >"$md/dev-$member/slot"
	done
	echo 2048 >$md/component_size; echo none >$md/resync_start; echo active >$md/array_state
	mkfs.ext4 -q -E nodiscard,lazy_journal_init=1 /dev/sdb
	mkdir -p /run/journaled && mount /dev/sdb /run/journaled
	mkswap -q /dev/sdc && swapon /dev/sdc
	mkdir -p $cgroups/small
	echo +memory >$cgroups/cgroup.subtree_control
	echo 2M >$cgroups/small/memory.high
	echo 20000000 >/sys/bus/pseudo/drivers/scsi_debug/ndelay
}

storage() {
	plant mirror planted_memory direct /dev/md0
	plant fault planted_memory fault /dev/dm-0
	plant journal planted_memory journal /run/journaled/file
	plant swap within small planted_memory swap
	plant compact planted_memory compact
	dirty
}

# The disk takes nothing until the writer has been made to pause.
dirty() {
	local writer
	echo 200000 >/proc/sys/vm/dirty_bytes
	dmsetup suspend --noudevsync slow
	planted_memory dirty /dev/dm-0 &
	writer=$!
	echo $writer >dirty.pid
	until grep -q balance_dirty_pages /proc/$writer/stack; do sleep 0.05; done
	dmsetup resume --noudevsync slow
	wait $writer
}

timer() {
	cyclictest -q -m -p 80 -a 0 -t 1 -i 2000 -l 100 --nsecs >latencies
}

if [[ $1 == --recorded ]]; then
	for fault in "${@:2}"; do "$fault" || exit; done
	exit
fi
mount -t cgroup2 none $cgroups
set -e
for fault; do
	[[ $(type -t "prepare_$fault") != function ]] || "prepare_$fault"
done
ktr record --why --profile=199 -b 16M -e ftrace:print bash "$0" --recorded "$@"
