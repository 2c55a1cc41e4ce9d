# What the tests of profiles share. It comes after common.bash.
source "$root/tests/faults/setup.bash"
sources=$root/tests/profile
volley=$build/bin/volley
causes=$scratch/causes
"$build/bin/mpicc" -g -O1 -Wall -Wextra -Werror -pthread "$sources/causes.c" -o "$causes"

# line MARK [SOURCE]: the file and the line that has this mark.
line() {
  local file=${2:-causes.c}
  echo "$file:$(grep -nE "[*!/] $1( \*/)?$" "$sources/$file" | cut -d: -f1)"
}

# finds KIND RANKS MARK SECONDS COMMAND...: runs a profiled job in a new folder, and checks its first finding.
finds() {
  cd "$(mktemp -d -p "$scratch")"
  VOLLEY_PROFILE=on timeout 100 "${@:5}"
  "$volley" report --json causes.volley | python3 "$sources/check.py" finding "$1" "$2" "$(line "$3")" "$4"
}

# traces MESSAGES COMMAND...: the same for a timeline, which has so many arrows.
traces() {
  cd "$(mktemp -d -p "$scratch")"
  VOLLEY_PROFILE=trace timeout 100 "${@:2}"
  "$volley" report --trace causes.volley | cmp - causes.trace.json
  python3 "$sources/check.py" timeline "$1" < causes.trace.json
}
