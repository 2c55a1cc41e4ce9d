/* Mistakes in one-sided communication. */
#include "scene.h"

static int memory[64], in[64], out[64], one = 1;
static MPI_Win win;
static MPI_Group peers;
static MPI_Request request;

static void open_window(void) { MPI_Win_create(memory, sizeof memory, sizeof(int), MPI_INFO_NULL, WORLD, &win); }
static void open_fenced(void) { open_window(), MPI_Win_fence(0, win); }
static void close_fenced(void) { MPI_Win_fence(0, win), MPI_Win_free(&win); }
static void open_locked(void) { open_window(), MPI_Win_lock_all(0, win); }
static void close_locked(void) { MPI_Win_unlock_all(win), MPI_Win_free(&win); }

/* Rank 0 is the target of all others. */
static void open_with_peers(void) {
  MPI_Group world;
  MPI_Comm_group(WORLD, &world);
  (rank ? MPI_Group_incl : MPI_Group_excl)(world, 1, (int[]){0}, &peers);
  MPI_Group_free(&world);
  open_window();
}

static void close_with_peers(void) {
  rank ? MPI_Win_complete(win) : MPI_Win_wait(win);
  MPI_Group_free(&peers), MPI_Win_free(&win);
}

static void set_hint(const char *key, const char *value) {
  MPI_Info info;
  MPI_Info_create(&info), MPI_Info_set(info, key, value);
  MPI_Win_set_info(win, info), MPI_Info_free(&info);
}

SCENE(put_as_float, 2, error, "signature", "has 2 MPI_INT in origin_addr, and 2 MPI_FLOAT at rank 0") {
  open_fenced();
  if (rank) MPI_Put(in, 2, MPI_INT, 0, 0, 4, wrong ? MPI_FLOAT : MPI_INT, win); /* HERE */
  close_fenced();
}

SCENE(fetch_as_another_integer, 2, warning, "signature", "1 MPI_INT32_T in result_addr") {
  open_locked();
  MPI_Get_accumulate(in, 1, MPI_INT, out, 1, wrong ? MPI_INT32_T : MPI_INT, 0, 0, 1, MPI_INT, MPI_SUM, win); /* HERE */
  close_locked();
}

SCENE(put_changes_before_fence, 2, error, "buffer-changed", "origin_addr") {
  open_fenced();
  MPI_Put(in, 2, MPI_INT, !rank, 0, 2, MPI_INT, win); /* HERE */
  in[wrong ? 1 : 2]++;
  MPI_Win_fence(0, win); /* HERE */
  in[0]++;
  MPI_Win_free(&win);
}

SCENE(put_changes_before_wait, 2, error, "buffer-changed", "MPI_Rput") {
  open_locked();
  MPI_Rput(in, 2, MPI_INT, !rank, 0, 2, MPI_INT, win, &request); /* HERE */
  if (!wrong) MPI_Win_flush_local(!rank, win);
  in[1]++;
  MPI_Wait(&request, NO_STATUS); /* HERE */
  in[0]++;
  close_locked();
}

SCENE(result_sent_before_flush, 2, error, "buffer-overlap", "writes result_addr.*reads buffer") {
  open_locked();
  if (!rank) MPI_Fetch_and_op(&one, out, MPI_INT, 1, 0, MPI_SUM, win); /* HERE */
  MPI_Win_flush(wrong ? 0 : 1, win);
  MPI_Bcast(out, 1, MPI_INT, 0, WORLD); /* HERE */
  close_locked();
}

SCENE(two_puts_in_one_fence, 3, error, "conflict", "writes bytes 8 to 15 of the window of rank 0") {
  open_fenced();
  for (int round = 0; round < 8; round++) {
    if (rank == 1) MPI_Put(in, 2, MPI_INT, 0, 2, 2, MPI_INT, win); /* HERE */
    if (!wrong || round < 7) MPI_Win_fence(0, win);
    if (rank == 2) MPI_Put(&one, 1, MPI_INT, 0, 3, 1, MPI_INT, win); /* HERE */
    MPI_Win_fence(0, win);
  }
  close_fenced();
}

SCENE(interleaved_columns, 3, error, "conflict", "reads bytes") {
  MPI_Datatype column;
  MPI_Type_vector(4, 1, 4, MPI_INT, &column), MPI_Type_commit(&column);
  MPI_Win_allocate(sizeof memory, 2 + 2 * !rank, MPI_INFO_NULL, WORLD, &(void *){0}, &win);
  MPI_Win_fence(0, win);
  if (rank == 1) MPI_Accumulate(in, 4, MPI_INT, 0, 0, 1, column, MPI_SUM, win); /* HERE */
  if (rank == 2) MPI_Get(out, 4, MPI_INT, 0, wrong ? 12 : 1, 1, column, win); /* HERE */
  close_fenced(), MPI_Type_free(&column);
}

SCENE(same_value_twice, 3, warning, "conflict", "same value") {
  open_fenced();
  if (wrong) MPI_Put(&one, 1, MPI_INT, 0, 0, 1, MPI_INT, win); /* HERE */
  else MPI_Accumulate(&one, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_REPLACE, win);
  close_fenced();
}

SCENE(two_origins_of_one_post, 3, error, "conflict", "two one-sided accesses") {
  open_with_peers();
  rank ? MPI_Win_start(peers, 0, win) : MPI_Win_post(peers, 0, win);
  if (rank == 1) MPI_Get(out, 1, MPI_INT, 0, 1, 1, MPI_INT, win);
  rank ? MPI_Win_complete(win) : MPI_Win_wait(win);
  rank ? MPI_Win_start(peers, 0, win) : MPI_Win_post(peers, 0, win);
  if (rank) MPI_Put(&rank, 1, MPI_INT, 0, wrong ? 0 : rank - 1, 1, MPI_INT, win); /* HERE */
  close_with_peers();
}

SCENE(get_after_put, 2, error, "conflict", "writes bytes 0 to 3.*reads bytes 0 to 3") {
  open_locked();
  MPI_Rget(out, 1, MPI_INT, !rank, 0, 1, MPI_INT, win, &request), MPI_Wait(&request, NO_STATUS);
  MPI_Rget(out, 1, MPI_INT, !rank, 0, 1, MPI_INT, win, &request);
  for (int is_done = 0; !is_done;) MPI_Request_get_status(request, &is_done, NO_STATUS);
  MPI_Put(&one, 1, MPI_INT, !rank, 0, 1, MPI_INT, win); /* HERE */
  MPI_Wait(&request, NO_STATUS);
  if (!wrong) MPI_Win_flush_all(win);
  MPI_Get(out, 1, MPI_INT, !rank, 0, 1, MPI_INT, win); /* HERE */
  close_locked();
}

SCENE(put_after_local_flush, 2, warning, "conflict", "unless the program orders them") {
  open_locked();
  for (in[0] = 0; in[0] < 2; in[0]++) {
    MPI_Put(in, 1, MPI_INT, !rank, 0, 1, MPI_INT, win); /* HERE */
    (wrong ? MPI_Win_flush_local : MPI_Win_flush)(!rank, win);
  }
  close_locked();
}

SCENE(two_shared_locks, 3, warning, "conflict", "unless the program orders them") {
  open_window();
  MPI_Win_lock(wrong ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, 0, 0, win);
  if (rank) MPI_Put(&rank, 1, MPI_INT, 0, 0, 1, MPI_INT, win); /* HERE */
  MPI_Win_unlock(0, win);
  MPI_Win_free(&win);
}

SCENE(barrier_without_flush, 2, warning, "conflict", "unless the program orders them") {
  open_locked();
  if (rank) MPI_Put(&one, 1, MPI_INT, 0, 0, 1, MPI_INT, win); /* HERE */
  if (!wrong) MPI_Win_flush(0, win);
  MPI_Barrier(WORLD);
  if (!rank) MPI_Get(out, 1, MPI_INT, 0, 0, 1, MPI_INT, win); /* HERE */
  close_locked();
}

SCENE(flush_without_message, 2, warning, "conflict", "unless the program orders them") {
  open_locked();
  if (!rank && !wrong) MPI_Recv(NULL, 0, MPI_INT, 1, 0, WORLD, NO_STATUS);
  MPI_Put(&rank, 1, MPI_INT, 0, 0, 1, MPI_INT, win); /* HERE */
  MPI_Win_flush(0, win);
  if (rank && !wrong) MPI_Send(NULL, 0, MPI_INT, 0, 0, WORLD);
  close_locked();
}

SCENE(two_operators, 2, warning, "conflict", "applies MPI_MAX to MPI_INT in bytes 0 to 3") {
  open_fenced();
  MPI_Fetch_and_op(&one, out, MPI_INT, 0, 0, !rank ? MPI_SUM : wrong ? MPI_MAX : MPI_NO_OP, win); /* HERE */
  close_fenced();
}

SCENE(two_operators_unordered, 1, warning, "conflict", "different operators") {
  open_locked();
  if (wrong) set_hint("accumulate_ordering", "none");
  MPI_Accumulate(&one, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_REPLACE, win); /* HERE */
  MPI_Accumulate(&one, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_SUM, win); /* HERE */
  close_locked();
}

SCENE(against_same_op, 2, error, "conflict", "against the hint same_op") {
  open_fenced();
  set_hint("accumulate_ops", wrong ? "same_op" : "same_op_no_op");
  MPI_Fetch_and_op(&one, out, MPI_INT, 0, 0, rank ? MPI_NO_OP : MPI_SUM, win); /* HERE */
  close_fenced();
}

SCENE(two_element_types, 2, error, "conflict", "have different types") {
  open_fenced();
  MPI_Fetch_and_op(in, out, wrong && rank ? MPI_FLOAT : MPI_INT, 0, 0, MPI_SUM, win); /* HERE */
  close_fenced();
}

SCENE(elements_askew, 2, error, "conflict", "overlap in part") {
  open_fenced();
  MPI_Accumulate(in, 2, MPI_INT64_T, 0, rank * (wrong ? 1 : 2), 2, MPI_INT64_T, MPI_SUM, win); /* HERE */
  close_fenced();
}

SCENE(access_precedes, 2, error, "assertion", "MPI_MODE_NOPRECEDE") {
  open_fenced();
  MPI_Get(out, 1, MPI_INT, wrong ? 0 : MPI_PROC_NULL, 0, 1, MPI_INT, win); /* HERE */
  MPI_Win_fence(MPI_MODE_NOPRECEDE, win); /* HERE */
  MPI_Win_free(&win);
}

SCENE(access_succeeds, 2, error, "assertion", "MPI_MODE_NOSUCCEED") {
  open_window(), MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
  MPI_Win_fence(MPI_MODE_NOSUCCEED, win); /* HERE */
  if (!wrong) MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
  MPI_Get(out, 1, MPI_INT, 0, 0, 1, MPI_INT, win); /* HERE */
  if (!wrong) MPI_Win_unlock(0, win);
  MPI_Win_free(&win);
}

SCENE(put_after_fence_without_puts, 2, error, "assertion", "MPI_MODE_NOPUT") {
  open_window();
  MPI_Win_fence(rank == !wrong ? MPI_MODE_NOPUT : 0, win); /* HERE */
  if (rank) MPI_Put(in, 1, MPI_INT, 0, 0, 1, MPI_INT, win); /* HERE */
  else MPI_Get(out, 1, MPI_INT, 1, 0, 1, MPI_INT, win), MPI_Put(in, 0, MPI_INT, 1, 0, 0, MPI_INT, win);
  close_fenced();
}

SCENE(put_after_post_without_puts, 2, error, "assertion", "MPI_MODE_NOPUT") {
  open_with_peers();
  if (rank) MPI_Win_start(peers, 0, win);
  else MPI_Win_post(peers, MPI_MODE_NOPUT, win); /* HERE */
  if (rank) MPI_Fetch_and_op(&one, out, MPI_INT, 0, 0, wrong ? MPI_SUM : MPI_NO_OP, win); /* HERE */
  close_with_peers();
}

SCENE(store_before_fence_without_stores, 2, error, "assertion", "MPI_MODE_NOSTORE") {
  open_fenced();
  MPI_Put(&one, 1, MPI_INT, !rank, 0, 1, MPI_INT, win);
  MPI_Win_fence(MPI_MODE_NOSTORE, win); /* HERE */
  memory[1] += wrong;
  MPI_Win_fence(MPI_MODE_NOSTORE, win); /* HERE */
  if (rank) MPI_Win_lock_all(0, win), MPI_Put(&one, 1, MPI_INT, 0, 2, 1, MPI_INT, win), MPI_Win_unlock_all(win);
  MPI_Barrier(WORLD);
  MPI_Win_fence(MPI_MODE_NOSTORE, win);
  MPI_Win_free(&win);
}

SCENE(only_the_start_is_unchecked, 2, error, "assertion", "MPI_MODE_NOCHECK.*both calls or to neither") {
  open_with_peers();
  if (!rank) MPI_Win_post(peers, wrong ? 0 : MPI_MODE_NOCHECK, win); /* HERE */
  MPI_Barrier(WORLD);
  if (rank) MPI_Win_start(peers, MPI_MODE_NOCHECK, win); /* HERE */
  close_with_peers();
}

SCENE(unchecked_start_comes_first, 2, error, "assertion", "MPI_MODE_NOCHECK.*came first") {
  open_with_peers();
  if (rank == !wrong) MPI_Barrier(WORLD);
  if (rank) MPI_Win_start(peers, MPI_MODE_NOCHECK, win); /* HERE */
  else MPI_Win_post(peers, MPI_MODE_NOCHECK, win); /* HERE */
  if (rank == wrong) MPI_Barrier(WORLD);
  close_with_peers();
}

SCENE(unchecked_lock_is_contended, 2, error, "assertion", "holds an exclusive lock on rank 0, unchecked") {
  open_window();
  MPI_Win_lock(wrong && rank ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED, 0, rank ? MPI_MODE_NOCHECK : 0, win); /* HERE */
  MPI_Barrier(WORLD);
  MPI_Win_unlock(0, win);
  MPI_Win_free(&win);
}

SCENE(lock_against_no_locks, 2, error, "assertion", "no_locks") {
  MPI_Info info;
  MPI_Info_create(&info), MPI_Info_set(info, "no_locks", rank == !wrong ? "true" : "false");
  MPI_Win_create(memory, sizeof memory, 1, info, WORLD, &win); /* HERE */
  if (rank) MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win), MPI_Win_unlock(0, win); /* HERE */
  MPI_Win_free(&win), MPI_Info_free(&info);
}
