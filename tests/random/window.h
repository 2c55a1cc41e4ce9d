/* A window and the model of every rank's part of it. window.c makes it, access.c accesses it, and rma.c synchronizes.
 */
#ifndef WINDOW_H
#define WINDOW_H

#include "random.h"

enum flavor { CREATED, ALLOCATED, SHARED, DYNAMIC };

struct window {
  MPI_Win handle;
  enum flavor flavor;
  int me;
  const struct element *element; /* What the parts are filled with, and what is accumulated. */
  struct buffer *buffer;         /* This rank's part. */
  struct target {
    size_t bytes;
    int unit;
    MPI_Aint address; /* Zero, unless the window is dynamic. */
    char *model;
    size_t claimed; /* The accesses of this epoch lie below this offset. */
  } *targets;
};

struct window *draw_window(struct step *step);
void window_open(struct step *step, struct window *window);
void window_fill(struct step *step, struct window *window);
void window_check(struct window *window);
void window_close(struct window *window);

struct access {
  enum { PUT, GET, ACCUMULATE, GET_ACCUMULATE, FETCH_AND_OP, COMPARE_AND_SWAP } kind;
  int origin, target;
  enum operation operation;
  struct type *type; /* With `elements` and `offset`, the place in the target's part. */
  size_t elements;
  MPI_Aint offset;
  uint64_t key;
  bool swaps;
  char *previous; /* What the model held there before the access. Only the origin keeps it. */
  struct block operand, result, comparand;
  bool pending;
};

enum { MOST_ACCESSES = 200 };

int draw_accesses(struct step *step, struct window *window, struct access *accesses);
void access_start(struct step *step, const struct window *window, struct access *access, struct requests *requests);
completion access_finish;

#endif
