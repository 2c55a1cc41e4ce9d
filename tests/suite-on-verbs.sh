# The C tests pass over a verbs device, which pins and registers memory as TCP does not, with Debian's UCX and a newer one.
# It runs a few of them, or those named, or with --all the suite. They are compiled here and run in one emulated machine.
source "$(dirname "$0")/common.bash"
PATH=$PATH:/usr/sbin
[[ $(uname -m) == x86_64 ]] || { skip "verbs: the guest runs this machine's programs, which are not x86-64's"; exit 0; }
has verbs qemu-system-x86_64 apt-get busybox cpio depmod rdma || exit 0

case ${1:-} in
  # These have limits on processor time and on silence, which an emulated machine cannot keep.
  --all) tests=(--but network/late --but progress/idle) limit=14400 ;;
  "") tests=(network/same_address network/large network/stopped process/fork rma/active) limit=500 ;;
  *) tests=("$@") limit=14400 ;;
esac
# The suite has a message of over 2 GiB, and tests that take too long where their ranks share a processor.
(($# == 0)) || export CPUS=${CPUS:-2} MEMORY=${MEMORY:-8}
libraries=(libucp.so.0)
! has "a newer UCX" "$peers/openmpi/lib/libucp.so.0" || libraries+=("$peers/openmpi/lib/libucp.so.0")

"$root/c-tests/run" --compile-only "${tests[@]}"
"$build/bin/mpicc" "$root/tests/nodes/talk.c" -o talk
# A version manager's wrapper around Python would take long to emulate.
python=$(python3 -c 'import sys; print(sys.executable)')
cat > inside << END
for library in ${libraries[*]@Q}; do
  echo "over \$library"
  VOLLEY_TRANSPORT=ucx VOLLEY_UCX_LIBRARY=\$library ${python@Q} ${root@Q}/c-tests/run \\
    --once --most-ranks 2 --slowdown 5 --but recovery ${tests[*]@Q} || failed=1
done
bash ${root@Q}/tests/nodes/choose-rdma ${build@Q} ${scratch@Q}/talk || failed=1
exit "\${failed:-0}"
END
LIMIT=$limit "$root/scripts/guest" bash inside
