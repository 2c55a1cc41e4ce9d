# h5py: each rank writes a column of a compressed data set, and the first reads them all.
"$@" "$PYTHON" -c '
import h5py, numpy
from mpi4py import MPI
world = MPI.COMM_WORLD
with h5py.File("columns.h5", "w", driver="mpio", comm=world) as file:
    data = file.create_dataset("data", (1000, world.size), "f8", chunks=(100, 2), compression="gzip")
    with data.collective:
        data[:, world.rank] = numpy.sqrt(numpy.arange(1000) + world.rank)
if world.rank == 0:
    with h5py.File("columns.h5") as file:
        print(file["data"][:].sum(axis=0))'
