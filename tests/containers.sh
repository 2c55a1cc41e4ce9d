# With no flags, a job runs within what containers allow, or says which limit is too tight. Other users stay out.
source "$(dirname "$0")/common.bash"
source "$root/tests/faults/setup.bash"
compile traffic quota memory stuck

# may LABEL COMMAND...: whether the command works here. If not, LABEL is skipped.
may() { "${@:2}" true 2> /dev/null || { skip "$1: this user may not"; return 1; }; }
# with SETUP: a prefix that runs the rest of its command after the shell command SETUP.
with() { prefix=(bash -c "$1"' && exec "$@"' bash); }
finished="^4 ranks are done$"

for setup in "mount -t tmpfs -o size=4k,ro none /dev/shm" "mount -t tmpfs none /dev && touch /dev/null" "mount -t tmpfs none /proc"; do
  with "$setup"
  may "$setup" unshare --mount "${prefix[@]}" || continue
  expect "after $setup" 0 "$finished" unshare --mount "${prefix[@]}" env LD_LIBRARY_PATH="$build/lib" "$mpiexec" -n 4 ./traffic 3
done
for namespaces in "--user" "--user --map-root-user" "--pid --fork" "--user --map-root-user --pid --fork --mount-proc"; do
  read -ra prefix <<< "unshare $namespaces"
  may "$namespaces" "${prefix[@]}" || continue
  expect "each rank in $namespaces" 0 "$finished" "$mpiexec" -n 4 -x VOLLEY_SINGLE_COPY=always "${prefix[@]}" ./traffic 3
done

# limited LIMIT STATUS PATTERN RANKS COMMAND...
limited() {
  with "ulimit $1"
  expect "ulimit $1" "$2" "$3" "$mpiexec" -n "$4" "${prefix[@]}" "${@:5}"
}
limited "-n 12" 0 "^20 ranks are done$" 20 ./traffic 1
limited "-n 5" failure "Too many open files" 2 ./traffic 1
limited "-f 100000" 0 "$finished" 4 ./traffic 3
limited "-f 100" failure "shared memory: .*limit on files is 102400 \(ulimit -f\)" 2 ./traffic 1
limited "-v 200000" 0 "$finished" 4 ./traffic 3
limited "-v 300000" failure "both are refused.*(MPI_ERR_NO_MEM|memory allocation of [0-9]+ bytes failed)" 2 ./memory

# A control group below this script's own, with the time of one core for two ranks that are bound to one each.
under_quota() {
  local legacy group
  legacy=$(sed -nE 's/^[0-9]+:(.*,)?cpu(,[^:]*)?://p' /proc/self/cgroup)
  group=/sys/fs/cgroup${legacy:+/cpu}${legacy:-$(sed -n 's/^0:://p' /proc/self/cgroup)}/volley-test-$$
  mkdir "$group" 2> /dev/null || { skip "a CPU quota: this user may not make a control group"; return; }
  if (if [[ $legacy ]]; then cat "$group/cpu.cfs_period_us" > "$group/cpu.cfs_quota_us"; else echo 100000 100000 > "$group/cpu.max"; fi) 2> /dev/null; then
    with "echo \$\$ > $(printf %q "$group")/cgroup.procs"
    expect "a CPU quota" 0 "^waits sleep$" "${prefix[@]}" "$mpiexec" -n 2 --bind-to core ./quota
  else
    skip "a CPU quota: the control group has no CPU controller"
  fi
  rmdir "$group"
}
under_quota

cc -Wall -Wextra -Werror -pthread -I"$root/c-tests" -I"$build/include" "$root/tests/faults/loader.c" -o loader -ldl
for transport in shm ucx; do
  expect "dlopen, $transport" 0 "^the sum is 2.the sum is 2$" \
    "$mpiexec" -n 2 -x VOLLEY_TRANSPORT=$transport ./loader "$build/lib/libmpi.so.12"
done

stranger=(setpriv --reuid 65534 --regid 65534 --clear-groups)
if may "another user" "${stranger[@]}"; then
  cp "$build/bin/volley" "$build/lib/libmpi.so.12" . && chmod -R a+rX .
  expect "another user's process, though it has the job's secret" failure "rank 1: .*cannot get shared memory from rank 0" \
    "$mpiexec" -n 1 ./traffic 1 : -n 1 "${stranger[@]}" env LD_LIBRARY_PATH=. ./traffic 1
  "$mpiexec" -n 2 ./stuck busy-root 2> /dev/null &
  expect "the owner's volley status" 0 "MPI_Recv" eventually MPI_Recv ./volley status $!
  expect "another user's volley status" failure "no job of yours" "${stranger[@]}" ./volley status $!
  kill $!
  wait $! || true
fi
