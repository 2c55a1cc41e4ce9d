# Jobs survive ranks that are killed at random moments, and the example replaces a dead rank.
source "$(dirname "$0")/common.bash"
expect "random deaths on shared memory" 0 '20 of 20 jobs passed' "$root/tests/recovery/run" 20
expect "and over TCP" 0 '10 of 10 jobs passed' env VOLLEY_TRANSPORT=tcp "$root/tests/recovery/run" 10 --seed 20

# A job of one rank has no death, so it gives the right answer.
"$build/bin/mpicc" -Wall -Wextra -Werror "$root/examples/recover.c" -o recover
answer=$(timeout 60 "$build/bin/mpiexec" -n 1 ./recover | grep -o 'find .*')
for line in "3 of 4 ranks are left" "4 ranks $answer"; do
  expect "the example says: $line" 0 "$line" "$build/bin/mpiexec" --with-ft ulfm -n 4 ./recover
done
