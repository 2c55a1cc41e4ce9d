/* Random communicators, with the place that each process should have in them. */
#include "random.h"

bool is_inter(const struct comm *comm) { return comm->left < comm->size; }

int rank_of(const struct comm *comm, int process) { return process < comm->left ? process : process - comm->left; }

/* The processes that a process can send to. */
struct group peers_of(const struct comm *comm, int process) {
  if (is_inter(comm) && process < comm->left) return (struct group){comm->left, comm->size - comm->left};
  return (struct group){0, comm->left};
}

int draw_peer(struct rng *rng, const struct comm *comm, int process) {
  struct group peers = peers_of(comm, process);
  return peers.first + below(rng, peers.size);
}

struct comm comm_of(MPI_Comm handle, const char *name) {
  struct comm comm = {.handle = handle, .collective = handle, .name = name};
  MPI_Comm_size(handle, &comm.size);
  MPI_Comm_rank(handle, &comm.me);
  comm.left = comm.size;
  return comm;
}

static struct comm duplicate(struct rng *shared, const struct comm *parent) {
  struct comm comm = *parent;
  comm.name = "a duplicate";
  if (one_in(shared, 2)) {
    MPI_Comm_dup(parent->handle, &comm.handle);
  } else {
    MPI_Request request;
    MPI_Comm_idup(parent->handle, &comm.handle, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  return comm;
}

/* Shuffles the ranks and cuts them in two parts, of which an intercommunicator joins both. Otherwise one may be empty.
 */
static struct comm split(struct rng *shared, const struct comm *parent, bool inter) {
  int *ranks = allocate(parent->size * sizeof *ranks), place = 0;
  draw_permutation(shared, ranks, parent->size);
  while (ranks[place] != parent->me) place++;
  int cut = !inter && one_in(shared, 2) ? parent->size : (int)between(shared, 1, parent->size - inter);
  bool left = place < cut;

  MPI_Comm part;
  MPI_Comm_split(parent->handle, left, place, &part);
  int size = left ? cut : parent->size - cut;
  struct comm comm = {.handle = part, .name = "a split", .size = size, .left = size, .color = left};
  comm.me = left ? place : place - cut;
  if (inter) {
    comm = (struct comm){.name = "an intercommunicator", .size = parent->size, .left = cut, .me = place};
    /* No step uses this tag. */
    MPI_Intercomm_create(part, 0, parent->handle, ranks[left ? cut : 0], MOST_THREADS * STEPS * TAGS_PER_STEP,
                         &comm.handle);
    MPI_Comm_free(&part);
  }
  free(ranks);
  return comm;
}

/* A new communicator, which the caller frees. With `inter`, it is an intercommunicator if there are two ranks. */
struct comm comm_derive(struct rng *shared, const struct comm *parent, bool inter) {
  inter &= parent->size > 1;
  struct comm comm = !inter && one_in(shared, 3) ? duplicate(shared, parent) : split(shared, parent, inter);
  comm.collective = comm.handle;

  int rank, peers;
  MPI_Comm_rank(comm.handle, &rank);
  (inter ? MPI_Comm_remote_size : MPI_Comm_size)(comm.handle, &peers);
  check_equal(comm.name, "the rank", rank, rank_of(&comm, comm.me));
  check_equal(comm.name, "the number of peers", peers, peers_of(&comm, comm.me).size);
  return comm;
}
