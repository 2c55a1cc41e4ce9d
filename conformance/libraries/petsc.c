/* Solves a Poisson problem in one dimension, as the options say. */
#include <petscksp.h>

int main(int argc, char **argv) {
  enum { N = 100 };
  Mat matrix;
  Vec x, b;
  KSP solver;
  PetscInt first, end;
  PetscReal norm;
  PetscCall(PetscInitialize(&argc, &argv, NULL, NULL));
  PetscCall(MatCreateAIJ(MPI_COMM_WORLD, PETSC_DECIDE, PETSC_DECIDE, N, N, 3, NULL, 2, NULL, &matrix));
  PetscCall(MatGetOwnershipRange(matrix, &first, &end));
  for (PetscInt row = first; row < end; row++)
    for (PetscInt column = PetscMax(row - 1, 0); column < PetscMin(row + 2, N); column++)
      PetscCall(MatSetValue(matrix, row, column, row == column ? 2 : -1, INSERT_VALUES));
  PetscCall(MatAssemblyBegin(matrix, MAT_FINAL_ASSEMBLY));
  PetscCall(MatAssemblyEnd(matrix, MAT_FINAL_ASSEMBLY));
  PetscCall(MatCreateVecs(matrix, &x, &b));
  PetscCall(VecSet(b, 1));
  PetscCall(KSPCreate(MPI_COMM_WORLD, &solver));
  PetscCall(KSPSetOperators(solver, matrix, matrix));
  PetscCall(KSPSetFromOptions(solver));
  PetscCall(KSPSolve(solver, b, x));
  PetscCall(VecNorm(x, NORM_2, &norm));
  PetscCall(PetscPrintf(MPI_COMM_WORLD, "%.10g\n", (double)norm));
  return PetscFinalize();
}
