# MUMPS: its example of a complex sparse system.
"$@" /usr/lib/mumps/zsimpletest < /usr/lib/mumps/input_simpletest_cmplx | grep -E 'executing #MPI|Solution is'
