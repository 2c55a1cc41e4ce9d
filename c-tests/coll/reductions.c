/* ranks: 1 2 3 5 */
/* Reductions and scans, with MPI_SUM and with an operator that does not commute, on a type with a gap. */
#include "forms.h"

enum { MOST = 64, GAP = -1 };

/* The map x -> scale * x + shift. */
struct map { unsigned scale; int gap; unsigned shift; };

static MPI_Datatype type;
static MPI_Op op;

static struct map combine(struct map a, struct map b) {
  if (op == MPI_SUM) return (struct map){a.scale + b.scale, a.gap + b.gap, a.shift + b.shift};
  return (struct map){a.scale * b.scale, b.gap, a.scale * b.shift + a.shift};
}

static void compose(void *in, void *inout, int *count, MPI_Datatype *given) {
  struct map *a = in, *b = inout;
  CHECK(*given == type);
  for (int i = 0; i < *count; i++) b[i].shift = a[i].scale * b[i].shift + a[i].shift, b[i].scale *= a[i].scale;
}

static struct map operand(int r, int i) { return (struct map){2 * r + 3, GAP, value(r, 0, i)}; }

/* `results` are elements `first` and on of the reduction over `ranks`. */
static void expect(const struct map *results, int first, int count, int ranks) {
  for (int i = 0; i < count; i++) {
    struct map expected = operand(0, first + i);
    for (int r = 1; r < ranks; r++) expected = combine(expected, operand(r, first + i));
    CHECK(!memcmp(&results[i], &expected, sizeof expected));
  }
}

enum { REDUCE, ALLREDUCE, SCAN, EXSCAN, SCATTER_BLOCK, SCATTER, KINDS };

static void check(int kind, int count, int in_place, int root) {
  /* MPI_SUM takes each map as three numbers. */
  int words = op == MPI_SUM ? 3 : 1, counts[MOST], total = 0, first = 0;
  MPI_Datatype element = op == MPI_SUM ? MPI_UNSIGNED : type;
  for (int r = 0; r < (kind >= SCATTER_BLOCK ? size : 1); r++) {
    if (r == rank) first = total;
    counts[r] = words * (kind == SCATTER ? count * ((r + 1) % 3) : count), total += counts[r] / words;
  }
  struct map *mine = (struct map *)blank(3 * total), *result = (struct map *)blank(3 * total);
  in_place &= kind != REDUCE || rank == root;
  for (int i = 0; i < total; i++) (in_place ? result : mine)[i] = operand(rank, i);
  void *send = in_place ? MPI_IN_PLACE : mine;

  if (kind == REDUCE) CALL(Reduce, reduce, send, rank == root ? result : NULL, counts[0], element, op, root, WORLD);
  if (kind == ALLREDUCE) CALL(Allreduce, allreduce, send, result, counts[0], element, op, WORLD);
  if (kind == SCAN) CALL(Scan, scan, send, result, counts[0], element, op, WORLD);
  if (kind == EXSCAN) CALL(Exscan, exscan, send, result, counts[0], element, op, WORLD);
  if (kind == SCATTER_BLOCK)
    CALL(Reduce_scatter_block, reduce_scatter_block, send, result, counts[0], element, op, WORLD);
  if (kind == SCATTER) CALL(Reduce_scatter, reduce_scatter, send, result, counts, element, op, WORLD);

  if (kind >= SCATTER_BLOCK) expect(result, first, counts[rank] / words, size);
  else if (kind == SCAN || (kind == EXSCAN && rank > 0)) expect(result, 0, count, rank + (kind == SCAN));
  else if (kind == ALLREDUCE || (kind == REDUCE && rank == root)) expect(result, 0, count, size);
  free(mine), free(result);
}

int main(void) {
  const int lengths[] = {0, 1, 7, 1500, 11003};
  MPI_Op ops[2] = {MPI_SUM};
  start();
  MPI_Type_vector(2, 1, 2, MPI_UNSIGNED, &type), MPI_Type_commit(&type);
  MPI_Op_create(compose, 0, &ops[1]);
  for (int round = 0; round < FORMS * 2 * LENGTH(lengths); round++) {
    form = round / LENGTH(lengths) % FORMS, op = ops[round % 2];
    for (int kind = 0; kind < KINDS; kind++) check(kind, lengths[round % LENGTH(lengths)], round / 2 % 2, round % size);
  }
  MPI_Op_free(&ops[1]), MPI_Type_free(&type);
  return MPI_Finalize();
}
