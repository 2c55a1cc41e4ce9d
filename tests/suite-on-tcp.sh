# Those C tests that move most data pass over encrypted TCP, with every rank a node of its own. With --all the whole suite
# runs, in the clear too. (suite-on-two-nodes.sh runs it over TCP and shared memory together.)
source "$(dirname "$0")/common.bash"
export VOLLEY_TRANSPORT=tcp
tests=(network p2p/ordering p2p/sizes progress/messages rma/active rma/long_fetches threads/stress)
if [[ ${1:-} == --all ]]; then
  tests=()
  "$root/c-tests/run" --most-ranks 4 --once || failures=1
fi
VOLLEY_TCP_ENCRYPT=on "$root/c-tests/run" --most-ranks 4 --once "${tests[@]}" || failures=1
