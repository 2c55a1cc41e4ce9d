# OpenCoarrays: some of its tests, which put, get and update remote memory from Fortran.
for test in atomics co_sum_test whole_get_array send_with_vector_index strided_sendget syncimages2; do
  "$@" /usr/lib/*/open-coarrays/openmpi/bin/OpenCoarrays-*-tests/$test | grep -ci 'test passed'
done
