# shellcheck shell=bash disable=SC2154
# What the guests' scripts share. The caller sets BUILD, defines fail, and has QEMU's command in the
# array `machine`. `shared_folders` may name folders of this machine to show in another root.

# run_in_guest IMAGE CONSOLE ROOT SECONDS COMMAND...: exits with the command's status.
run_in_guest() {
    local image=$1 console=$2 root=$3 limit=$4
    shift 4
    job=$(mktemp -d "$BUILD/guest/job.XXXXXX")
    guest=
    # shellcheck disable=SC2317 # the trap calls it
    finish() {
        [[ -z $guest ]] || kill "$guest" 2>/dev/null || true
        wait
        rm -rf "$job"
    }
    trap finish EXIT
    trap 'exit 130' INT
    trap 'exit 143' TERM HUP

    printf %s "$BUILD" >"$job/build"
    printf '%s\n' "${shared_folders[@]}" >"$job/shared"
    {
        # make's job server is a pair of descriptors, which the guest does not inherit.
        (unset MAKEFLAGS MFLAGS && export TMPDIR=/run/tmp && export -p)
        printf 'cd %q || exit 125\n' "$PWD"
        printf '%q ' exec "$@"
    } >"$job/command"

    # QEMU opens its outputs by name, which fails for a socket or another user's terminal, so it gets
    # pipes of our own.
    exec {stdout}> >(cat)
    stdout_copier=$!
    exec {stderr}> >(exec {stdout}>&- && cat >&2)
    stderr_copier=$!

    share=security_model=none,multidevs=remap
    timeout --foreground --kill-after=10 "$limit" "${machine[@]}" \
        -accel tcg,thread=multi -smp 2 -nodefaults -nic none -display none -no-reboot \
        -kernel "$image/kernel" -initrd "$image/initramfs" \
        -append "console=$console quiet panic=-1 mitigations=off no_timer_check job=${job##*/}" \
        -serial "file:$job/console" \
        -virtfs "local,mount_tag=root,path=${root//,/,,},readonly=on,$share" \
        -virtfs "local,mount_tag=build,path=${BUILD//,/,,},$share" \
        -device virtio-serial-pci \
        -chardev "file,id=stdout,path=/dev/fd/$stdout" -device virtserialport,chardev=stdout,nr=1 \
        -chardev "file,id=stderr,path=/dev/fd/$stderr" -device virtserialport,chardev=stderr,nr=2 \
        -virtfs "local,mount_tag=host,path=/,readonly=on,$share" \
        </dev/null >"$job/qemu" 2>&1 &
    guest=$!
    exec {stdout}>&- {stderr}>&-
    ended=0
    wait "$guest" || ended=$?
    guest=
    wait "$stdout_copier" "$stderr_copier" || true

    if [[ -s $job/status ]]; then
        exit "$(<"$job/status")"
    elif ((ended == 124)); then
        echo "$(basename "$0" .sh): stopped after $limit seconds" >&2
        exit 124
    fi
    tail -n 30 "$job/qemu" "$job/console" >&2 || true
    fail "the guest ended before the command did"
}
