#!/bin/sh
# The guest's first process, run by BusyBox. It mounts the host's files, runs the job that the
# kernel's command line names, and powers off. If it fails, the kernel panics and QEMU ends.
set -eu

/bin/busybox --install -s /bin
mkdir -p /proc /dev /root /host /build /changes /guest
mount -t proc proc /proc
mount -t devtmpfs dev /dev
while read -r module; do
    insmod "/modules/$module.ko"
done </modules/order

transport=trans=virtio,version=9p2000.L,msize=512000
mount -t 9p -o "$transport,ro,cache=loose" root /root
mount -t 9p -o "$transport,ro,cache=loose" host /host
mount -t 9p -o "$transport,cache=mmap" build /build
mount -t tmpfs changes /changes
mkdir /changes/upper /changes/work
mount -t overlay -o lowerdir=/root,upperdir=/changes/upper,workdir=/changes/work root /guest

job=guest/${job:?}
build=$(cat "/build/$job/build")
mount -t sysfs sys /guest/sys
mount -t devtmpfs dev /guest/dev
mount -t tmpfs run /guest/run
mkdir -p /guest/dev/shm /guest/dev/pts
mkdir -m 1777 /guest/run/tmp
mount -t tmpfs shm /guest/dev/shm
mount -t devpts pts /guest/dev/pts
while read -r folder; do
    [ -z "$folder" ] || { mkdir -p "/guest$folder" && mount -o bind "/host$folder" "/guest$folder"; }
done <"/build/$job/shared"
mkdir -p "/guest$build"
mount -o bind /build "/guest$build"
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr
ip link set lo up
hostname localhost

# A port can be opened only once, which would break /dev/stdout, so the command writes to pipes.
until [ -e /dev/vport2p2 ]; do usleep 10000; done
mkfifo /stdout /stderr
cat /stdout >/dev/vport2p1 &
cat /stderr >/dev/vport2p2 &

# In its own process namespace, whatever the command leaves running ends with it. The root is
# moved as well as changed, because a process in a plain chroot cannot make namespaces or mounts.
status=0
# shellcheck disable=SC2016 # $0 belongs to the inner shell
unshare -m -p -f sh -c '
    ulimit -n 1048576 && ulimit -S -n 65536 && mount -t proc proc /guest/proc &&
        cd /guest && mount -o move . / || exit 125
    exec 3>&2 2>/dev/console
    (exec chroot . /usr/bin/env -i /bin/bash "$0" 2>&3 3>&-)
    exit $?' "$build/$job/command" </dev/null >/stdout 2>/stderr || status=$?
wait
echo "$status" >"/build/$job/status"
sync
poweroff -f
