# petsc4py: a Poisson problem by conjugate gradients, and by MUMPS, which calls MPI from Fortran.
"$@" "$PYTHON" -c '
from petsc4py import PETSc
matrix = PETSc.Mat().createAIJ(200, nnz=3)
for row in range(*matrix.getOwnershipRange()):
    for column in range(max(row - 1, 0), min(row + 2, 200)):
        matrix[row, column] = 2.1 if row == column else -1
matrix.assemble()
x, b = matrix.createVecs()
b.set(1)
for method, preconditioner in ("cg", "bjacobi"), ("preonly", "lu"):
    solver = PETSc.KSP().create()
    solver.setOperators(matrix)
    solver.setType(method)
    solver.getPC().setType(preconditioner)
    solver.getPC().setFactorSolverType("mumps")
    solver.solve(b, x)
    PETSc.Sys.Print(matrix.comm.size, solver.getIterationNumber(), x.norm())'
