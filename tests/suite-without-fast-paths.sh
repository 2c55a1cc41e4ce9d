# The C tests pass with every call on its general path, which the fast paths otherwise hide in the usual cases.
source "$(dirname "$0")/common.bash"
VOLLEY_FAST_PATHS=off "$root/c-tests/run" --once || failures=1
