# mpiexec's placement options give ranks the CPUs that placement/lines.txt lists, in an emulated machine of two sockets.
# It runs a few lines. With --peers, which takes minutes, it runs all, and checks that Hydra and Open MPI give the same.
source "$(dirname "$0")/common.bash"
PATH=$PATH:/usr/sbin
[[ $(uname -m) == x86_64 ]] || { skip "placement: the guest runs only x86-64's programs"; exit 0; }
has placement qemu-system-x86_64 apt-get busybox cpio depmod rdma || exit 0

launchers=("volley=$build/bin/mpiexec")
if [[ ${1:-} == --peers ]]; then
  for peer in "hydra=$peers/mpich/bin/mpiexec" ompi4=mpirun.openmpi "ompi5=$peers/openmpi/bin/mpirun"; do
    ! has "${peer%%=*}" "${peer#*=}" || launchers+=("$peer")
  done
  export LIMIT=1800
fi
CPUS=8 SOCKETS=2 "$root/scripts/guest" bash "$root/tests/placement/check" "${launchers[@]}"
