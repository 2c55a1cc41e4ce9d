/* ranks: 1 3 */
/* Sessions come and go in a program that never calls MPI_Init. */
#include "sessions.h"

static const char *value_of(MPI_Info info, const char *key) {
  static char value[64];
  int flag, length = sizeof value;
  MPI_Info_get_string(info, key, &length, value, &flag);
  CHECK(flag);
  MPI_Info_free(&info);
  return value;
}

static void process_sets(MPI_Session session, int size) {
  int count, seen = 0;
  MPI_Group group;
  MPI_Session_get_num_psets(session, MPI_INFO_NULL, &count);
  for (int n = 0; n < count; n++) {
    char name[MPI_MAX_PSET_NAME_LEN];
    int length = 0, members;
    MPI_Info info;
    MPI_Session_get_nth_pset(session, MPI_INFO_NULL, n, &length, NULL);
    MPI_Session_get_nth_pset(session, MPI_INFO_NULL, n, &length, name);
    CHECK(length == (int)strlen(name) + 1);
    MPI_Group_from_session_pset(session, name, &group), MPI_Group_size(group, &members), MPI_Group_free(&group);
    MPI_Session_get_pset_info(session, name, &info);
    CHECK(atoi(value_of(info, "mpi_size")) == members);
    seen += (!strcmp(name, "mpi://WORLD") && members == size) + (!strcmp(name, "mpi://SELF") && members == 1);
  }
  CHECK(seen == 2);
  CHECK_ERROR(MPI_Session_get_nth_pset(session, MPI_INFO_NULL, count, &(int){0}, NULL), MPI_ERR_ARG);
  CHECK_ERROR(MPI_Group_from_session_pset(session, "mpi://MOON", &group), MPI_ERR_ARG);
}

int main(void) {
  for (int round = 0; round < 3; round++) {
    MPI_Session first, second;
    MPI_Info info;
    int initialized;
    MPI_Info_create(&info), MPI_Info_set(info, "thread_level", "MPI_THREAD_MULTIPLE");
    MPI_Session_init(info, MPI_ERRORS_RETURN, &first), MPI_Info_free(&info);
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &second);
    MPI_Session_get_info(first, &info), MPI_Initialized(&initialized);
    CHECK(!strcmp(value_of(info, "thread_level"), "MPI_THREAD_MULTIPLE") && !initialized);
    int size = take_roll(first);
    process_sets(first, size);
    MPI_Session_finalize(&first);
    CHECK(first == MPI_SESSION_NULL && take_roll(second) == size);
    MPI_Session_finalize(&second);
  }
  return 0;
}
