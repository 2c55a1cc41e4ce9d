/* Stands in for libpmix, in a job of one process. Like PMIx 4.0 it exports no PMIx_Value_destruct, and like Slurm it
 * gives numbers types other than PMIX_UINT32. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { SUCCESS = 0, NOT_FOUND = -46, NOT_SUPPORTED = -47, OPERATION_SUCCEEDED = -157 };
enum { TYPE_INT = 6, TYPE_UINT16 = 13, TYPE_UINT32 = 14, TYPE_UINT64 = 15 };

typedef struct {
  uint16_t type;
  union {
    int integer;
    uint16_t u16;
    uint32_t u32;
    uint64_t u64, largest[3];
  };
} Value;

static const struct {
  const char *key;
  Value value;
} known[] = {
    {"pmix.job.size", {TYPE_UINT32, .u32 = 1}},
    {"pmix.local.size", {TYPE_UINT16, .u16 = 1}},
    {"pmix.univ.size", {TYPE_UINT64, .u64 = 9}},
    {"pmix.appnum", {TYPE_INT, .integer = 5}},
};

int PMIx_Get(const void *process, const char *key, const void *infos, size_t count, Value **value) {
  (void)process, (void)infos, (void)count;
  for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
    if (strcmp(key, known[i].key) == 0) {
      *value = memcpy(malloc(sizeof(Value)), &known[i].value, sizeof(Value));
      return SUCCESS;
    }
  }
  return NOT_FOUND;
}

/* These need none of their arguments. */
int PMIx_Init(void) { return SUCCESS; }
int PMIx_Finalize(void) { return SUCCESS; }
int PMIx_Abort(void) { return SUCCESS; }
int PMIx_Put(void) { return SUCCESS; }
int PMIx_Commit(void) { return SUCCESS; }
int PMIx_Fence_nb(void) { return OPERATION_SUCCEEDED; }
int PMIx_Register_event_handler(void) { return SUCCESS; }
int PMIx_Publish(void) { return SUCCESS; }
int PMIx_Lookup(void) { return NOT_FOUND; }
int PMIx_Spawn(void) { return NOT_SUPPORTED; }
int PMIx_Job_control(void) { return NOT_SUPPORTED; }
const char *PMIx_Error_string(void) { return "an error"; }
