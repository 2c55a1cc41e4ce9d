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
export OTHER_NODE=$! UCX_NET_DEVICES=eth0 UCX_TLS=tcp FI_TCP_IFACE=eth0 FI_PROVIDER=tcp
until [[ $(< "/proc/$OTHER_NODE/comm") == sleep ]]; do sleep 0.05; done
# on_each COMMAND: runs it on both nodes, with the node's number in $node.
on_each() { for node in 1 2; do "$root/tests/nodes/rsh" 192.0.2.$node "node=$node; $1"; done; }
# join NAME PREFIX: adds a link, on which the nodes have the addresses PREFIX.1 and PREFIX.2.
join() {
  ip link add "$1" type veth peer name "$1" netns "$OTHER_NODE"
  on_each "ip address add $2.\$node/24 dev $1 && ip link set $1 up"
  on_each "until grep -qx up /sys/class/net/$1/operstate; do sleep 0.05; done"
}
# Libraries find their devices in /sys, which shows those of the namespace that mounted it.
on_each 'hostname node$node && mount -t sysfs none /sys && ip link set lo up'
join eth0 192.0.2
on_two_nodes=("$root/tests/nodes/mpiexec")
