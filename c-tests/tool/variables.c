/* ranks: 1; env: VOLLEY_WORKERS=5; only: volley */
/* The settings as control variables, and the queues and message counts as performance variables. */
#include "../check.h"

static MPI_T_pvar_session session;

static MPI_T_cvar_handle control(const char *name, MPI_Datatype expected, MPI_T_enum *enumeration) {
  MPI_T_cvar_handle handle;
  MPI_Datatype type;
  int index, count;
  CHECK_EQ(MPI_T_cvar_get_index(name, &index), MPI_SUCCESS);
  MPI_T_cvar_get_info(index, NULL, NULL, NULL, &type, enumeration, NULL, NULL, NULL, NULL);
  MPI_T_cvar_handle_alloc(index, NULL, &handle, &count);
  CHECK(type == expected && (count > 1) == (type == MPI_CHAR));
  return handle;
}

static MPI_T_pvar_handle gauge(const char *name, int class) {
  MPI_T_pvar_handle handle;
  int index, count;
  CHECK_EQ(MPI_T_pvar_get_index(name, class, &index), MPI_SUCCESS);
  CHECK_EQ(MPI_T_pvar_handle_alloc(session, index, NULL, &handle, &count), MPI_SUCCESS);
  return handle;
}

static unsigned long long value_of(MPI_T_pvar_handle handle) {
  unsigned long long value;
  CHECK_EQ(MPI_T_pvar_read(session, handle, &value), MPI_SUCCESS);
  return value;
}

static void settings_change_until_init(void) {
  MPI_T_enum words;
  MPI_T_cvar_handle workers = control("VOLLEY_WORKERS", MPI_UNSIGNED_LONG_LONG, NULL), stale = workers;
  MPI_T_cvar_handle copy = control("VOLLEY_SINGLE_COPY", MPI_INT, &words), cc = control("VOLLEY_CC", MPI_CHAR, NULL);
  unsigned long long number;
  char text[1024];
  int item, length = sizeof text;
  MPI_T_cvar_read(workers, &number);
  CHECK_EQ(number, 5);
  CHECK_EQ(MPI_T_cvar_write(workers, &(unsigned long long){0}), MPI_T_ERR_INVALID);
  CHECK_EQ(MPI_T_cvar_write(copy, &(int){-1}), MPI_T_ERR_INVALID);
  MPI_T_cvar_write(workers, &(unsigned long long){3}), MPI_T_cvar_write(copy, &(int){2}), MPI_T_cvar_write(cc, "tcc");

  MPI_Init(NULL, NULL);
  CHECK_EQ(MPI_T_cvar_write(workers, &number), MPI_T_ERR_CVAR_SET_NEVER);
  MPI_T_cvar_read(workers, &number), MPI_T_cvar_read(cc, text);
  CHECK(number == 3 && !strcmp(text, "tcc"));
  MPI_T_cvar_read(copy, &item), MPI_T_enum_get_item(words, item, NULL, text, &length);
  CHECK(!strcmp(text, "never") && length == 6);
  MPI_T_cvar_handle_free(&workers);
  CHECK(workers == MPI_T_CVAR_HANDLE_NULL && MPI_T_cvar_read(stale, &number) == MPI_T_ERR_INVALID_HANDLE);
}

static void gauges_follow_the_traffic(void) {
  MPI_T_pvar_session_create(&session);
  MPI_T_pvar_handle sent = gauge("messages_sent", MPI_T_PVAR_CLASS_COUNTER);
  MPI_T_pvar_handle received = gauge("messages_received", MPI_T_PVAR_CLASS_COUNTER);
  MPI_T_pvar_handle posted = gauge("posted_receives", MPI_T_PVAR_CLASS_LEVEL);
  MPI_T_pvar_handle unexpected = gauge("unexpected_messages", MPI_T_PVAR_CLASS_LEVEL);
  MPI_Request request;
  unsigned long long last;
  MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF), MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
  CHECK_EQ(value_of(sent), 0);

  MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES);
  MPI_Irecv(NULL, 0, MPI_INT, 0, 9, MPI_COMM_SELF, &request);
  for (int tag = 0; tag < 3; tag++) MPI_Send(NULL, 0, MPI_INT, 0, tag, MPI_COMM_SELF);
  MPI_Probe(0, 2, MPI_COMM_SELF, MPI_STATUS_IGNORE);
  MPI_Iprobe(0, 8, MPI_COMM_SELF, &(int){0}, MPI_STATUS_IGNORE);
  CHECK(value_of(sent) == 3 && value_of(posted) == 1 && value_of(unexpected) == 3);

  MPI_T_pvar_stop(session, sent), MPI_T_pvar_write(session, sent, &(unsigned long long){40});
  MPI_Send(NULL, 0, MPI_INT, 0, 9, MPI_COMM_SELF), MPI_Wait(&request, MPI_STATUS_IGNORE);
  for (int tag = 0; tag < 3; tag++) MPI_Recv(NULL, 0, MPI_INT, 0, tag, MPI_COMM_SELF, MPI_STATUS_IGNORE);
  MPI_T_pvar_readreset(session, received, &last);
  CHECK(value_of(sent) == 40 && last == 4 && value_of(received) + value_of(posted) + value_of(unexpected) == 0);
  CHECK_EQ(MPI_T_pvar_stop(session, posted), MPI_T_ERR_PVAR_NO_STARTSTOP);
  CHECK_EQ(MPI_T_pvar_reset(session, posted), MPI_T_ERR_PVAR_NO_WRITE);
  MPI_T_pvar_session_free(&session);
  CHECK_EQ(MPI_T_pvar_read(session, sent, &last), MPI_T_ERR_INVALID_SESSION);
}

static void categories_hold_every_variable(void) {
  int categories, cvars, pvars, events;
  MPI_T_category_get_num(&categories), MPI_T_cvar_get_num(&cvars), MPI_T_pvar_get_num(&pvars);
  for (int i = 0; i < categories; i++) {
    char name[32];
    int length = sizeof name, controls, gauges, index, first[2] = {-1, -1};
    MPI_T_category_get_info(i, name, &length, NULL, NULL, &controls, &gauges, NULL);
    MPI_T_category_get_index(name, &index);
    (controls ? MPI_T_category_get_cvars : MPI_T_category_get_pvars)(i, 1, first);
    CHECK(index == i && first[0] >= 0 && first[1] == -1);
    cvars -= controls, pvars -= gauges;
  }
  CHECK(cvars == 0 && pvars == 0);
  CHECK_EQ(MPI_T_category_get_num_events(categories, &events), MPI_T_ERR_INVALID_INDEX);
  CHECK(MPI_T_event_get_num(&events) == MPI_SUCCESS && events == 0);
  CHECK_EQ(MPI_T_event_get_index("rain", &events), MPI_T_ERR_INVALID_NAME);
}

int main(void) {
  int number;
  CHECK_EQ(MPI_T_cvar_get_num(&number), MPI_T_ERR_NOT_INITIALIZED);
  MPI_T_init_thread(MPI_THREAD_SINGLE, &number);
  settings_change_until_init();
  gauges_follow_the_traffic();
  MPI_Finalize();
  categories_hold_every_variable();
  CHECK(MPI_T_finalize() == MPI_SUCCESS && MPI_T_finalize() == MPI_T_ERR_NOT_INITIALIZED);
  return 0;
}
