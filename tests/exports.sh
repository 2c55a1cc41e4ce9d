#!/bin/bash
# Each library has its soname, exports every function under both names, never calls its own MPI_ names, and does
# nothing when it is preloaded into a program that never calls MPI.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
fail() { echo "$library: $*"; exit 1; }

for library in "$PWD"/build/lib/libmpi.so.12 "$PWD"/build/lib/libmpich.so.12; do
  [[ $(readelf -d "$library") == *"soname: [${library##*/}]"* ]] || fail "wrong soname"

  nm -D --defined-only "$library" > "$work/symbols"
  missing=$(awk 'NR == FNR { at[$3] = $1; next } !($1 in at) || at[$1] != at["P" $1]' \
    "$work/symbols" crates/generator/functions.txt)
  [ -z "$missing" ] || fail "not exported under both names: $missing"
  ! grep -E ' _(ZN|R)' "$work/symbols" || fail "exports Rust's symbols"

  ! readelf -rW "$library" | grep -E ' MPI_[A-Z][a-z]' || fail "calls its own MPI_ names"

  for preload in "" "$library"; do
    strace -f -o "$work/calls" -E LD_PRELOAD="$preload" /bin/echo hello > "$work/output" 2>&1
    [ "$(cat "$work/output")" = hello ] || fail "changes a program's output"
    # Only the loader's own calls may be new.
    grep -vE '\.so|ld\.so' "$work/calls" | awk -F '[ (]+' '{ print $2 }' | sort -u > "$work/kinds${preload:+-preloaded}"
  done
  diff "$work/kinds" "$work/kinds-preloaded" || fail "makes system calls when it is loaded"
done
