# Debian's parallel HDF5, built for MPICH, writes a file on Volley, and its serial HDF5 reads the right values back.
source "$(dirname "$0")/common.bash"

has HDF5 pkg-config /usr/include/hdf5/mpich/hdf5.h /usr/include/hdf5/serial/hdf5.h || exit 0
for flavour in mpich serial; do
  read -ra flags < <(pkg-config --cflags --libs "hdf5-$flavour")
  cc -Wall -Wextra -Werror "$root/tests/hdf5.c" "${flags[@]}" -o "$flavour"
done
expect "HDF5 writes chunks collectively on 4 ranks" 0 '^$' "$build/bin/volley" run -n 4 ./mpich
expect "serial HDF5 reads them back" 0 '72000 values are right' ./serial
