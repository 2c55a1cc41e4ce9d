# mpi4py: objects, arrays and a window.
"$@" "$PYTHON" -c '
import numpy
from mpi4py import MPI
world = MPI.COMM_WORLD
squares = world.gather({"square": world.rank**2})
sums = numpy.arange(3.0) + world.rank
world.Allreduce(MPI.IN_PLACE, sums)
counter = numpy.zeros(1)
window = MPI.Win.Create(counter, comm=world)
window.Fence()
window.Accumulate(numpy.array([world.rank + 0.5]), 0)
window.Fence()
window.Free()
if world.rank == 0:
    print(squares, sums, counter)'
