/* ranks: 1 2 */
/* Two spawned jobs that have never met make an intercommunicator through their parents, and another through a port. */
#include "dynamic.h"

int main(int argc, char **argv) {
  char port[MPI_MAX_PORT_NAME] = "";
  MPI_Comm elder, younger, local, peer, inter, all;
  start_as(argv[0], MPI_THREAD_SINGLE);
  int is_elder = argc > 1 && !strcmp(argv[1], "elder"), is_younger = is_child() && !is_elder;
  elder = is_child() ? parent : spawn(WORLD, 2, "elder");
  younger = is_child() ? parent : spawn(WORLD, 1, "younger");

  /* The parents and the elder job are one side. Only the parents have met the other. */
  peer = MPI_COMM_NULL;
  if (!is_elder) MPI_Intercomm_merge(younger, is_younger, &peer);
  if (is_younger) MPI_Comm_dup(WORLD, &local);
  else MPI_Intercomm_merge(elder, is_elder, &local);
  MPI_Intercomm_create(local, 0, is_elder ? WORLD : peer, is_child() ? 0 : size, 5, &inter);
  CHECK_EQ(remote_size(inter), is_younger ? remote_size(parent) + 2 : 1);
  greet(inter);
  MPI_Intercomm_merge(inter, is_younger, &all);
  if (is_younger) MPI_Open_port(NONE, port);
  MPI_Bcast(port, sizeof port, MPI_CHAR, size_of(all) - 1, all);
  part(&all);
  part(&inter);
  part(&local);
  if (!is_elder) part(&peer);

  if (is_child()) {
    (is_younger ? MPI_Comm_accept : MPI_Comm_connect)(port, NONE, 0, WORLD, &inter);
    CHECK_EQ(remote_size(inter), is_younger ? 2 : 1);
    greet(inter);
    part(&inter);
    if (is_younger) MPI_Close_port(port);
  } else {
    part(&elder);
    part(&younger);
  }
  return finish();
}
