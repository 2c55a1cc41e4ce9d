/* One collective operation, as a rank sees it. collective.c runs it; movement.c and reduction.c say what it does. */
#ifndef COLLECTIVE_H
#define COLLECTIVE_H

#include "random.h"

/* The neighbours of this rank, in the order of a neighbourhood collective's blocks. */
struct topology {
  int in_count, out_count;
  struct edge {
    int rank; /* May be MPI_PROC_NULL. */
    int slot; /* Which of the sender's blocks travels on this edge. */
  } *in, *out;
};

struct collective {
  struct step *step;
  enum { BLOCKING, NONBLOCKING, PERSISTENT } form;
  MPI_Request request;
  uint64_t key; /* Changes each time the operation starts. */
  int root;     /* A process of the communicator. */
  bool in_place;
  struct buffer *send_buffer, *receive_buffer; /* Either may be null. */

  void *details;
  void (*store_inputs)(struct collective *);
  void (*call)(struct collective *);
  void (*expect_outputs)(struct collective *);
};

/* Calls MPI_Name, MPI_Iname or MPI_Name_init, as the collective's form says. */
#define CALL(c, Name, name, ...)                                                                \
  ((c)->form == BLOCKING      ? MPI_##Name(__VA_ARGS__, (c)->step->comm.handle)                 \
   : (c)->form == NONBLOCKING ? MPI_I##name(__VA_ARGS__, (c)->step->comm.handle, &(c)->request) \
                              : MPI_##Name##_init(__VA_ARGS__, (c)->step->comm.handle, MPI_INFO_NULL, &(c)->request))

int root_argument(const struct collective *c);
bool is_peer_of_root(const struct collective *c);
char *collective_label(const struct collective *c, const char *name, const char *buffer);

struct topology *draw_topology(struct step *step);
void draw_movement(struct collective *c, const struct topology *topology, size_t most_bytes);
void draw_reduction(struct collective *c, size_t most_bytes);

#endif
