# Elk: three iterations for aluminium.
printf '%s\n' tasks 0 '' avec '1 1 0' '1 0 1' '0 1 1' '' scale 3.83 '' sppath "'/usr/share/elk-lapw/species/'" '' \
  atoms 1 "'Al.in'" 1 '0 0 0' '' ngridk '3 3 3' '' rgkmax 5 '' maxscl 3 > elk.in
"$@" elk-lapw | grep 'MPI processes'
cat TOTENERGY.OUT
