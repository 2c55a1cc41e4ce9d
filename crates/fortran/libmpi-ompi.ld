/* A linker script, installed in lib/ompi under the name of each of Open MPI's libraries. The object tells Volley where
   the output's own sentinels are, and keeps these libraries among its needs. */
INPUT(../volleyfort-ompi-startup.o ../libmpi_usempif08.so.40 ../libmpi_mpifh.so.40 ../libmpi.so.40)
