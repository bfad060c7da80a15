#!/usr/bin/env bash
# The compiler of `make coverage`: Clang with counters for trusted C, and GCC for all else.
#
# Tests kill their servers and a recovery replaces the image, so nothing could write counters out at
# exit, as GCC's would need. Clang's live in a mapped file. Code that runs in a domain could not
# write them.
set -euo pipefail

case " $* " in
*/checked/* | *' sdrob/src/probe/'*.c' '* | *' -E '* | *' -r '*) exec gcc "$@" ;;
*' -c '*' memcached/root/'*.c' '* | *' -c '*' sdrob/src/'*.c' '*)
    flags=()
    for flag; do
        [[ $flag == -flto* || $flag == -mstringop* ]] || flags+=("$flag")
    done
    exec clang "${flags[@]}" -w -fprofile-instr-generate -fcoverage-mapping \
        -fprofile-update=atomic -mllvm -runtime-counter-relocation
    ;;
*' -c '* | *' -S '*) exec gcc "$@" ;;
*libsdrob*)
    runtime=$(clang --print-runtime-dir)/libclang_rt.profile-$(uname -m).a
    exec gcc "$@" -Wl,--undefined=__llvm_profile_runtime -x none "$runtime"
    ;;
*) exec gcc "$@" ;;
esac
