/* ranks: 1; only: volley */
/* Ten times as many objects cost about ten times the CPU time, and not a hundred times. */
#include "../growth.h"

static MPI_Request requests[2 * MANY];
static MPI_Comm comms[2 * MANY];
static int sent[MANY], got[MANY];

static void communicators(int n) {
  EACH MPI_Comm_dup(WORLD, &comms[i]), MPI_Comm_split(WORLD, 0, 0, &comms[n + i]);
  EACH MPI_Comm_free(&comms[i]), MPI_Comm_free(&comms[n + i]);
}

static void nonblocking_duplicates(int n) {
  EACH MPI_Comm_idup(WORLD, &comms[i], &requests[i]);
  MPI_Waitall(n, requests, MPI_STATUSES_IGNORE);
  EACH MPI_Comm_free(&comms[i]);
}

static void disconnects(int n) {
  EACH MPI_Comm_dup(WORLD, &comms[i]);
  EACH MPI_Comm_disconnect(&comms[i]);
}

static void groups_and_datatypes(int n) {
  static MPI_Group groups[MANY], all;
  static MPI_Datatype types[MANY];
  MPI_Comm_group(WORLD, &all);
  EACH MPI_Group_incl(all, 1, (int[]){0}, &groups[i]);
  EACH MPI_Type_contiguous(1, i ? types[i - 1] : MPI_INT, &types[i]), MPI_Type_commit(&types[i]);
  EACH MPI_Group_free(&groups[i]), MPI_Type_free(&types[i]);
  MPI_Group_free(&all);
}

static void attributes(int n) {
  static int keys[MANY];
  int flag, *value;
  MPI_Comm comm, copy;
  MPI_Comm_dup(WORLD, &comm);
  EACH MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &keys[i], NULL);
  EACH MPI_Comm_set_attr(comm, keys[i], &got[i]);
  MPI_Comm_dup(comm, &copy);
  EACH MPI_Comm_get_attr(copy, keys[i], &value, &flag), CHECK(flag && value == &got[i]);
  EACH MPI_Comm_delete_attr(comm, keys[i]), MPI_Comm_free_keyval(&keys[i]);
  MPI_Comm_free(&comm), MPI_Comm_free(&copy);
}

static void info_keys(int n) {
  char key[MPI_MAX_INFO_KEY + 1], value[16];
  int flag;
  MPI_Info info, copy;
  MPI_Info_create(&info);
  EACH sprintf(key, "%d", i), MPI_Info_set(info, key, key);
  MPI_Info_dup(info, &copy);
  EACH {
    MPI_Info_get_nthkey(info, i, key), MPI_Info_get_string(copy, key, (int[]){sizeof value}, value, &flag);
    CHECK(flag && atoi(value) == i);
  }
  EACH MPI_Info_get_nthkey(info, (n - i) / 2, key), MPI_Info_delete(info, key);
  MPI_Info_free(&info), MPI_Info_free(&copy);
}

static void buffered_sends(int n) {
  void *detached;
  MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
  EACH MPI_Bsend(sent, 100, MPI_INT, 0, i, MPI_COMM_SELF), MPI_Buffer_iflush(&requests[i]);
  EACH MPI_Recv(got, 100, MPI_INT, 0, n - 1 - i, MPI_COMM_SELF, MPI_STATUS_IGNORE);
  MPI_Waitall(n, requests, MPI_STATUSES_IGNORE);
  MPI_Buffer_detach(&detached, &n);
}

static void nonblocking_collectives(int n) {
  EACH MPI_Iallreduce(&sent[i], &got[i], 1, MPI_INT, MPI_SUM, WORLD, &requests[i]);
  MPI_Waitall(n, requests, MPI_STATUSES_IGNORE);
}

static void persistent_collectives(int n) {
  EACH MPI_Bcast_init(&got[i], 1, MPI_INT, 0, WORLD, MPI_INFO_NULL, &requests[i]);
  MPI_Startall(n, requests), MPI_Waitall(n, requests, MPI_STATUSES_IGNORE);
  EACH MPI_Request_free(&requests[i]);
}

static void partitioned(int n) {
  EACH MPI_Precv_init(&got[i], 1, 1, MPI_INT, 0, i, MPI_COMM_SELF, MPI_INFO_NULL, &requests[i]);
  EACH MPI_Psend_init(&sent[i], 1, 1, MPI_INT, 0, i, MPI_COMM_SELF, MPI_INFO_NULL, &requests[n + i]);
  MPI_Startall(2 * n, requests);
  EACH MPI_Pready(0, requests[n + i]), MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
  MPI_Waitall(2 * n, requests, MPI_STATUSES_IGNORE);
  EACH MPI_Request_free(&requests[i]), MPI_Request_free(&requests[n + i]);
}

int main(void) {
  MPI_Init(NULL, NULL);
  CHECK_GROWTH(communicators);
  CHECK_GROWTH(nonblocking_duplicates);
  CHECK_GROWTH(disconnects);
  CHECK_GROWTH(groups_and_datatypes);
  CHECK_GROWTH(attributes);
  CHECK_GROWTH(info_keys);
  CHECK_GROWTH(buffered_sends);
  CHECK_GROWTH(nonblocking_collectives);
  CHECK_GROWTH(persistent_collectives);
  CHECK_GROWTH(partitioned);
  return MPI_Finalize();
}
