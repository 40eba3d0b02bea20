#!/bin/sh
# Run the tests on a build with bounds checks, AddressSanitizer and UndefinedBehaviorSanitizer. Needs Linux and GCC.
set -eu
. "$(dirname "$0")/environment.sh"

build=$(.venv/bin/python -c "from fastreg._kernels import BUILD; print(BUILD)")
new_environment build/sanitize --group test . -Csetup-args=-Dbuilds="$build" -Csetup-args=-Dbounds_checks=true \
    -Csetup-args=-Db_sanitize=address,undefined -Csetup-args=-Db_lundef=false -Csetup-args=-Doptimization=1 \
    -Csetup-args=-Dc_args=-fno-sanitize-recover=all

# Python keeps memory until it exits, so leaks are left to `make stress`.
LD_PRELOAD="$(cc -print-file-name=libasan.so) $(cc -print-file-name=libstdc++.so)" \
    ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 build/sanitize/bin/pytest -n 2 --capture=sys "$@"
