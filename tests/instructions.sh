# The fast path has not grown by more than 5% over the figures in bench/instructions.txt.
source "$(dirname "$0")/common.bash"
has "counting instructions" valgrind || exit 0
[[ $(< "$build/profile") == release ]] || { skip "counting instructions: this is no release build"; exit 0; }

# within LEVEL RECORDED
within() {
  local count
  count=$("$root/bench/instructions" "$1")
  echo "$count instructions"
  ((count > 0 && count * 100 <= $2 * 105))
}

recorded=$(grep "^$(uname -m) " "$root/bench/instructions.txt") || { skip "counting instructions: none are recorded for $(uname -m)"; exit 0; }
while read -r _ level figure; do
  expect "send plus receive, $level, near $figure instructions" 0 instructions within "$level" "$figure" < /dev/null
done <<< "$recorded"
