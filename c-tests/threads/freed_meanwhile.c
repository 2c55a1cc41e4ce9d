/* ranks: 2; env: MALLOC_PERTURB_=90 GLIBC_TUNABLES=glibc.malloc.tcache_count=0; only: volley */
/* A call keeps its objects, even if another thread or a callback frees their handles before it returns. */
#include <pthread.h>
#include <unistd.h>

#include "../check.h"

enum { PROBE, MPROBE, BARRIER, ALLREDUCE, SPLIT, CREATE, DUP, CALLS };
static int call, rank;
static MPI_Comm comm;
static MPI_Datatype pair;
static MPI_Op op;
static MPI_Group group;
static MPI_Info info;

static void add(void *in, void *inout, int *count, MPI_Datatype *type) {
  int bytes;
  MPI_Type_size(*type, &bytes);
  for (size_t i = 0; i < *count * bytes / sizeof(int); i++) ((int *)inout)[i] += ((int *)in)[i];
}

static void *make_call(void *started) {
  int mine[] = {1, 2}, sum[2], size;
  MPI_Comm part;
  MPI_Message message;
  MPI_Status status;
  if (started) pthread_barrier_wait(started);
  if (call <= MPROBE && rank == 1) {
    MPI_Send(NULL, 0, MPI_INT, 0, 5, comm);
  } else if (call == PROBE) {
    MPI_Probe(1, 5, comm, &status);
    CHECK_EQ(status.MPI_TAG, 5);
  } else if (call == MPROBE) {
    MPI_Mprobe(1, 5, comm, &message, &status), MPI_Mrecv(NULL, 0, MPI_INT, &message, &status);
    CHECK_EQ(status.MPI_TAG, 5);
  } else if (call == BARRIER) {
    MPI_Barrier(comm);
  } else if (call == ALLREDUCE) {
    MPI_Allreduce(mine, sum, 1, pair, op, comm);
    CHECK(sum[0] == 2 && sum[1] == 4);
  } else {
    if (call == SPLIT) MPI_Comm_split(comm, 0, 0, &part);
    if (call == CREATE) MPI_Comm_create(comm, group, &part);
    if (call == DUP) MPI_Comm_dup_with_info(comm, info, &part);
    MPI_Comm_size(part, &size), MPI_Comm_free(&part);
    CHECK_EQ(size, 2);
  }
  return NULL;
}

static void free_all(void) {
  MPI_Comm_free((MPI_Comm[]){comm}), MPI_Type_free((MPI_Datatype[]){pair}), MPI_Op_free((MPI_Op[]){op});
  MPI_Group_free((MPI_Group[]){group}), MPI_Info_free((MPI_Info[]){info});
}

static int free_the_original(MPI_Datatype type, int key, void *state, void *value, void *copy, int *flag) {
  (void)key, (void)state;
  *(void **)copy = value, *flag = 1;
  return MPI_Type_free(&type);
}

static void in_a_callback(void) {
  int key, bytes;
  MPI_Datatype copy;
  MPI_Type_create_keyval(free_the_original, MPI_TYPE_NULL_DELETE_FN, &key, NULL);
  MPI_Type_contiguous(2, MPI_INT, &pair), MPI_Type_set_attr(pair, key, NULL);
  MPI_Type_dup(pair, &copy), MPI_Type_size(copy, &bytes);
  CHECK_EQ(bytes, 2 * sizeof(int));
  MPI_Type_free(&copy), MPI_Type_free_keyval(&key);
}

int main(void) {
  int provided;
  MPI_Group all;
  pthread_t thread;
  pthread_barrier_t started;
  MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  pthread_barrier_init(&started, NULL, 2);
  for (call = 0; call < CALLS; call++) {
    MPI_Comm_dup(MPI_COMM_WORLD, &comm), MPI_Op_create(add, 1, &op);
    MPI_Type_contiguous(2, MPI_INT, &pair), MPI_Type_commit(&pair);
    MPI_Comm_group(comm, &all), MPI_Group_incl(all, 2, (int[]){1, 0}, &group), MPI_Group_free(&all);
    MPI_Info_create(&info), MPI_Info_set(info, "mpi_assert_no_any_tag", "true");
    for (int i = 0; i < 40; i++) MPI_Barrier(comm); /* So that its collectives use shared memory. */
    /* A duplicate waits only for rank 0. */
    if (rank == (call == DUP)) {
      pthread_create(&thread, NULL, make_call, &started), pthread_barrier_wait(&started);
      usleep(300000); /* No program can tell that a call has begun. */
      free_all(), MPI_Barrier(MPI_COMM_WORLD), pthread_join(thread, NULL);
    } else {
      MPI_Barrier(MPI_COMM_WORLD), make_call(NULL), free_all();
    }
  }
  in_a_callback();
  return MPI_Finalize();
}
