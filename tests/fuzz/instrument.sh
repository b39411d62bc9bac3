#!/bin/sh
# Cargo's wrapper around rustc for `cargo xtask fuzz`. It reaches only our own crates, so hashes
# and ciphers run at full speed, and their branches do not pass for progress.
case $CARGO_PKG_NAME in
"") exec "$@" ;;
ravelin-tool* | ravelin-kage-toolchain) level=0 ;; # Large, and little of it is fuzzed.
*) level=1 ;;
esac
exec "$@" -Copt-level=$level -Cdebug-assertions -Coverflow-checks -Cpasses=sancov-module \
    -Cllvm-args=-sanitizer-coverage-level=4 \
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters \
    -Cllvm-args=-sanitizer-coverage-pc-table \
    -Cllvm-args=-sanitizer-coverage-trace-compares
