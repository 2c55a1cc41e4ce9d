# Correct programs are clean under valgrind and the sanitizers, with no setting and no suppression. Wrong ones are not.
source "$(dirname "$0")/common.bash"
mpiexec=$build/bin/mpiexec
overruns='8 1000 40000 2000000'

# compile SOURCE PROGRAM [FLAG...]
compile() { "$build/bin/mpicc" -g -O1 -Wall -Wextra -Werror -pthread -I"$root/c-tests" "$root/$1" -o "${@:2}"; }

# clean LABEL COMMAND...: a job of two ranks succeeds and prints nothing, on each transport.
# Valgrind only remarks that UCX has asked for huge pages.
clean() {
  local silence="^(==[0-9]+== WARNING: valgrind ignores shmget.shmflg. SHM_HUGETLB[[:space:]]*)*$"
  for transport in shm tcp ucx; do expect "$1, $transport" 0 "$silence" "$mpiexec" -n 2 -x VOLLEY_TRANSPORT=$transport "${@:2}"; done
}

if has valgrind valgrind; then
  valgrind=(valgrind -q --leak-check=full --error-exitcode=99)
  compile tests/process/tour.c tour
  compile c-tests/session/exit_handlers.c exit_handlers
  clean valgrind "${valgrind[@]}" ./tour
  expect "valgrind, MPI on a thread" 0 "^$" "${valgrind[@]}" ./tour thread
  expect "valgrind, sessions" 0 "^$" "$mpiexec" -n 2 -x LAST=handler "${valgrind[@]}" ./exit_handlers
  compile tests/process/overrun.c overrun
  for bytes in $overruns; do
    expect "valgrind sees $bytes bytes overrun a buffer" failure "Invalid write|unaddressable" "$mpiexec" -n 2 "${valgrind[@]}" ./overrun "$bytes"
  done
fi

compile tests/process/overrun.c overrun -fsanitize=address
for bytes in $overruns; do
  expect "-fsanitize=address sees $bytes bytes overrun a buffer" failure heap-buffer-overflow "$mpiexec" -n 2 ./overrun "$bytes"
done
expect "the same over TCP" failure heap-buffer-overflow "$mpiexec" -n 2 -x VOLLEY_TRANSPORT=tcp ./overrun 2000000

for sanitizer in address,undefined leak thread; do
  compile tests/process/tour.c sanitized -fsanitize=$sanitizer
  clean "-fsanitize=$sanitizer" ./sanitized
done
for test in threads/sharing coll/threads; do
  compile c-tests/$test.c sanitized -fsanitize=thread
  clean "-fsanitize=thread, $test" ./sanitized
done
compile tests/process/race.c race -fsanitize=thread
expect "-fsanitize=thread sees the program's own race" failure "data race.*'shared'" ./race
