# GROMACS: twenty steps of a box of water, with domain decomposition.
printf '%s\n' '#include "oplsaa.ff/forcefield.itp"' '#include "oplsaa.ff/spc.itp"' '[ system ]' water '[ molecules ]' \
  'SOL 864' > topol.top
printf '%s\n' 'nsteps = 20' 'nstcalcenergy = 10' 'nstenergy = 10' 'coulombtype = PME' 'rcoulomb = 0.8' 'rvdw = 0.8' > grompp.mdp
{ gmx_d genconf -f /usr/share/gromacs/top/spc216.gro -nbox 2 2 1 -o conf.gro && gmx_d grompp; } >&2
"$@" gmx_mpi_d mdrun -ntomp 1 -dlb no -notunepme -pin off >&2
grep 'Using .* MPI process' md.log
echo Potential | gmx_d energy -xvg none >&2
cat energy.xvg
