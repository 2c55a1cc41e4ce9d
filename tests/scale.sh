# Many ranks on this one machine: the C suite's collectives on invented topologies, late arrivals, and 1,000 ranks.
source "$(dirname "$0")/common.bash"

# These take any number of ranks up to 64.
collectives=(coll/{aliased,inter,movement,neighbours,outstanding,plain_and_derived,reductions,roomy,same_bits})
for job in "16 2x2x1x4" "33 2x1x3x6" "64 2x4x2x4" "33 auto"; do
  echo "on ${job#* }"
  VOLLEY_TOPOLOGY=${job#* } "$root/c-tests/run" --ranks "${job% *}" --once --slowdown 3 "${collectives[@]}" || failures=1
done

for program in late_arrivals mixed; do
  "$build/bin/mpicc" -O2 -Wall -Wextra -Werror -I "$root/c-tests" "$root/tests/scale/$program.c" -o $program
done
expect "late arrivals wake each rank a few times" 0 "" "$build/bin/mpiexec" -n 96 ./late_arrivals
timeout -k 5 300 "$build/bin/mpiexec" -n 1000 ./mixed && echo "ok   1,000 ranks" || { echo "FAIL 1,000 ranks"; failures=1; }
