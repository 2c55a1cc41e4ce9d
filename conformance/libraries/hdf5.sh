# HDF5: a program in C writes a file, and one in Fortran reads it collectively.
here=$(dirname "$0")
read -ra flags < <(pkg-config --cflags --libs hdf5-openmpi)
"$MPICC" "$here/../../tests/hdf5.c" "${flags[@]}" -o write
"$MPIFORT" "$here/hdf5.f90" -lhdf5_openmpi_fortran "${flags[@]}" -o read
"$@" ./write
"$@" ./read
