/* env: VOLLEY_HELPER_THREAD=off; only: volley */
/* A job that agrees and then finishes has not failed, even for a process that hears the decision only later. */
#include "dynamic.h"

int main(int argc, char **argv) {
  MPI_Comm merged, children = MPI_COMM_NULL;
  MPI_Request request;
  (void)argc;
  start_as(argv[0], MPI_THREAD_SINGLE);
  if (!is_child()) children = spawn(WORLD, 1, "child");
  MPI_Intercomm_merge(is_child() ? parent : children, !is_child(), &merged);
  part(is_child() ? &parent : &children);
  int flag = rank_in(merged) == 0 ? 6 : 3;
  if (rank_in(merged) == 0) usleep(50000);
  MPIX_Comm_iagree(merged, &flag, &request);
  if (rank_in(merged) == 1) usleep(300000);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK_EQ(flag, 2);
  MPI_Comm_free(&merged);
  return finish();
}
