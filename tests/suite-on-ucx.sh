# The C tests pass with every rank a node of its own, over UCX's TCP on loopback. A newer UCX runs the tests of UCX.
source "$(dirname "$0")/common.bash"
# Fault tolerance needs Volley's own TCP.
export VOLLEY_TRANSPORT=ucx UCX_TLS=tcp
"$root/c-tests/run" --most-ranks 4 --once --but recovery || failures=1
newer=$peers/openmpi/lib/libucp.so.0
if has "a newer UCX" "$newer"; then
  VOLLEY_UCX_LIBRARY=$newer "$root/c-tests/run" --most-ranks 4 --once network p2p/ordering p2p/sizes threads || failures=1
fi
