# Sourced by a test, this runs the rest of it on node1 of two nodes that a veth pair joins. They are private namespaces,
# which end with the test. "${on_two_nodes[@]}" -n RANKS COMMAND... starts a job there.
PATH=$PATH:/usr/sbin
has "two nodes" mpiexec.hydra ip nsenter || exit 0
if [[ -z ${INSIDE_NODE1:-} ]]; then
  isolate=(unshare --net --uts --pid --mount-proc --kill-child)
  [[ $EUID == 0 ]] && "${isolate[@]}" mount -t sysfs none /sys 2> /dev/null ||
    { skip "two nodes: this user may not make namespaces"; exit 0; }
  INSIDE_NODE1=1 "${isolate[@]}" bash "$root/tests/$(basename "$0")" "$@"
  exit
fi

unshare --net --uts --mount sleep 600 &
export OTHER_NODE=$! UCX_NET_DEVICES=eth0 UCX_TLS=tcp
until [[ $(< "/proc/$OTHER_NODE/comm") == sleep ]]; do sleep 0.05; done
ip link add eth0 type veth peer name eth0 netns "$OTHER_NODE"
for node in 1 2; do
  # UCX finds its devices in /sys, which shows those of the namespace that mounted it.
  "$root/tests/nodes/rsh" 192.0.2.$node "hostname node$node && mount -t sysfs none /sys && ip link set lo up &&
    ip address add 192.0.2.$node/24 dev eth0 && ip link set eth0 up"
done
for node in 1 2; do
  "$root/tests/nodes/rsh" 192.0.2.$node "until grep -qx up /sys/class/net/eth0/operstate; do sleep 0.05; done"
done
on_two_nodes=("$root/tests/nodes/mpiexec")
