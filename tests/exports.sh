# Each library has its soname, exports every function under both names, never calls its own MPI_ names, and does
# nothing when it is preloaded into a program that never calls MPI.
source "$(dirname "$0")/common.bash"
fail() { echo "$library: $*"; exit 1; }

for library in "$build"/lib/libmpi{,ch,_abi}.so.*; do
  [[ -e $library ]] || continue
  [[ $(readelf -d "$library") == *"soname: [${library##*/}]"* ]] || fail "wrong soname"

  nm -D --defined-only "$library" > symbols
  missing=$(awk 'NR == FNR { at[$3] = $1; next } !($1 in at) || at[$1] != at["P" $1]' \
    symbols "$root/crates/generator/functions.txt")
  [ -z "$missing" ] || fail "not exported under both names: $missing"
  ! grep -E ' _(ZN|R)' symbols || fail "exports Rust's symbols"

  ! readelf -rW "$library" | grep -E ' MPI_[A-Z][a-z]' || fail "calls its own MPI_ names"

  for preload in "" "$library"; do
    strace -f -o calls -E LD_PRELOAD="$preload" /bin/echo hello > output 2>&1
    [ "$(cat output)" = hello ] || fail "changes a program's output"
    # Only the loader's own calls may be new.
    grep -vE '\.so|ld\.so' calls | awk -F '[ (]+' '{ print $2 }' | sort -u > "kinds${preload:+-preloaded}"
  done
  diff kinds kinds-preloaded || fail "makes system calls when it is loaded"
  echo "ok   ${library##*/}"
done
