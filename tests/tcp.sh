# TCP finds its way between two nodes, keeps strangers out, encrypts when asked, and listens only where it has to.
source "$(dirname "$0")/common.bash"
source "$root/tests/nodes/setup.bash"
source "$root/tests/faults/setup.bash"
"$build/bin/mpicc" -Wall -Wextra -Werror "$root/tests/nodes/talk.c" -o talk
"$build/bin/mpicc" -O2 -pthread "$root"/tests/random/*.c -o random
talked="4 ranks have talked"
job=("${on_two_nodes[@]}" -n 4)

# during ACTION COMMAND...: runs the shell function ACTION while the job COMMAND of talk.c waits to begin.
during() {
  rm -f running begin talked end
  timeout 100 "${@:2}" ./talk wait &
  eventually running ls > /dev/null
  "$1" || true
  touch begin end
  wait $!
}
# Ranks also inherit the socket on which Hydra listens.
listening() { ss -Hltnp | awk '/"talk"/ && !/"mpiexec/ { print $4 }' | sort | xargs; }
pester() { python3 "$root/tests/nodes/strangers.py" talk; }

expect "a job on one host listens on loopback alone" 0 "^(127.0.0.1:[0-9]+.){4}$talked$" \
  during listening env VOLLEY_TRANSPORT=tcp "$build/bin/mpiexec" -n 4
expect "a job on one node does not listen" 0 "^.$talked$" during listening "$build/bin/mpiexec" -n 4
expect "a chosen interface and ports" 0 "^127.0.0.1:5000 127.0.0.1:5001 192.0.2.1:5000 192.0.2.1:5001.$talked$" \
  during listening env VOLLEY_TCP_INTERFACE=" 192.0.2.0/24 " VOLLEY_TCP_PORTS=5000-5001 "${job[@]}"
expect "too few ports" failure "on host node[12], with VOLLEY_TCP_PORTS=5000-5000: all are in use" \
  env VOLLEY_TCP_PORTS=5000 "${job[@]}" ./talk
expect "an interface that is not there" failure 'VOLLEY_TCP_INTERFACE is "eth9", but those of host node[12] are: .*eth0' \
  env VOLLEY_TCP_INTERFACE=eth9 "${job[@]}" ./talk
expect "encryption with a network that has none" failure "VOLLEY_TRANSPORT is ucx, which cannot encrypt" \
  env VOLLEY_TCP_ENCRYPT=on VOLLEY_TRANSPORT=ucx "${job[@]}" ./talk
expect "encryption that rank 0 was not asked for" failure "VOLLEY_TCP_ENCRYPT is on here, but not at rank 0" \
  "${job[@]}" sh -c '[ $PMI_RANK = 0 ] || export VOLLEY_TCP_ENCRYPT=on; exec ./talk'

for encrypt in off on; do
  expect "junk, wrong secrets, silence and a flood, with encryption $encrypt" 0 \
    "^[4-6] ports, and [12]?[0-9] more descriptors.$talked$" during pester env VOLLEY_TCP_ENCRYPT=$encrypt "${job[@]}"
done

# Each node has the same address on one bridge, and the two seem to be neighbours on another.
on_each 'for bridge in docker0 virbr0; do ip link add $bridge type bridge && ip link set $bridge up; done
  ip address add 172.17.0.1/16 dev docker0 && ip address add 10.0.0.$node/24 dev virbr0
  ip address add 2001:db8::$node/64 dev eth0 nodad && ip address add fe80::$node/64 dev eth0 nodad'
expect "misleading bridges" 0 "^$talked$" "${job[@]}" ./talk
expect "the same, tried first" 0 "^$talked$" \
  env VOLLEY_TCP_INTERFACE=docker0,virbr0,eth0 VOLLEY_TCP_PORTS=5000-5001 "${job[@]}" ./talk
expect "IPv6" 0 "^$talked$" env VOLLEY_TCP_INTERFACE=2001:db8::/64 "${job[@]}" ./talk
expect "only link-local addresses" 0 "^$talked$" env VOLLEY_TCP_INTERFACE=fe80::/10 "${job[@]}" ./talk

has "delay and loss" /dev/net/tun || exit 0
python3 "$root/tests/nodes/relay.py" slow1 slow2 capture &
eventually slow2 ip link > /dev/null
ip link set slow2 netns "$OTHER_NODE"
on_each 'ip address add 203.0.113.$node/24 dev slow$node && ip link set slow$node mtu 9000 up'
export VOLLEY_TCP_INTERFACE=203.0.113.0/24
overheard() { : > capture && timeout 100 "$@" && { grep -ac "a private matter" capture || true; }; }
expect "delay and loss, in the clear" 0 "^$talked.[1-9][0-9]*$" overheard "${job[@]}" ./talk
expect "delay and loss, encrypted" 0 "^$talked.0$" overheard env VOLLEY_TCP_ENCRYPT=on "${job[@]}" ./talk
expect "a random program with delay and loss" 0 "seeds 1 to 1 passed" "${job[@]}" ./random --threads 1 --seeds 1-1
