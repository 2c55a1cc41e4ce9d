# Quantum ESPRESSO: the ground state of silicon, with two pools of k-points.
cat > si.in <<'END'
&control
  calculation = 'scf', pseudo_dir = '/usr/share/espresso/pseudo', tstress = .true.
/
&system
  ibrav = 2, celldm(1) = 10.2, nat = 2, ntyp = 1, ecutwfc = 12
/
&electrons
  conv_thr = 1d-12
/
ATOMIC_SPECIES
Si 28.086 Si.pz-vbc.UPF
ATOMIC_POSITIONS alat
Si 0 0 0
Si 0.25 0.25 0.25
K_POINTS automatic
2 2 2 1 1 1
END
"$@" pw.x -npool 2 -in si.in | grep -E '^!|running on|highest occupied|P='
