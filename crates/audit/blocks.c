/* Preloaded for the checker, this notes the bounds of each block that the C library's allocator gives out.
 *
 * The notes lie apart from the blocks, in tables that mirror the address space, so the heap is laid out as ever. There is
 * no lock. A block is noted after it is allocated and forgotten before it is freed, so a note that a look-up sees is that
 * of a block which was live during the look-up. With any other allocator, calls are only passed on. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Blocks start at multiples of 16 bytes, and at least CELL bytes apart. One that is longer than a TILE is large. */
enum { CELL = 32, TILE = 8192, REGION = 1 << 28, REGIONS = 1 << 20, LARGE = TILE + 1, WATCHED = 1 << 15 };
#define LARGEST ((size_t)1 << 36)
#define UNKNOWN SIZE_MAX

struct region {
  /* 0, or for the block that starts in a cell: 1 more than its size or than LARGE, doubled, plus 1 in the upper half.
   * WATCHED may be added. */
  _Atomic uint16_t marks[REGION / CELL];
  /* The last large block that has held a tile's first byte. Only the block's first such tile has its end. */
  struct tile {
    _Atomic uintptr_t start, end;
  } tiles[REGION / TILE];
};

static struct region *_Atomic regions[REGIONS];
static bool is_noting;

static struct region *region_of(uintptr_t address) {
  return address / REGION < REGIONS ? regions[address / REGION] : NULL;
}

static struct region *make_region(uintptr_t address) {
  struct region *known = region_of(address);
  if (known || address / REGION >= REGIONS) return known;
  /* A network's library may hook mmap, and allocate there. */
  int saved = errno, flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  struct region *new = (void *)syscall(SYS_mmap, NULL, sizeof *new, PROT_READ | PROT_WRITE, flags, -1, 0);
  if (new != MAP_FAILED && !atomic_compare_exchange_strong(&regions[address / REGION], &known, new))
    syscall(SYS_munmap, new, sizeof *new);
  errno = saved;
  return region_of(address);
}

#define MARK(region, address) (&(region)->marks[(address) % REGION / CELL])
#define TILE_OF(region, address) (&(region)->tiles[(address) % REGION / TILE])
#define SET(place, value) atomic_store_explicit(place, value, memory_order_release)

static uintptr_t next_tile(uintptr_t address) { return (address + TILE - 1) / TILE * TILE; }

static void *note(void *block, size_t size) {
  uintptr_t start = (uintptr_t)block;
  if (!block || size > LARGEST) return block;
  for (uintptr_t at = next_tile(start); size > TILE && at < start + size; at += TILE) {
    struct region *region = make_region(at);
    if (!region) return block;
    SET(&TILE_OF(region, at)->start, start);
    if (at == next_tile(start)) SET(&TILE_OF(region, at)->end, start + size);
  }
  struct region *region = make_region(start);
  if (region) SET(MARK(region, start), ((size > TILE ? LARGE : size) + 1) * 2 + start / 16 % 2);
  return block;
}

static size_t size_at(uintptr_t start) {
  struct region *region = region_of(start);
  unsigned mark = region ? *MARK(region, start) & ~WATCHED : 0;
  if (!mark || mark % 2 != start / 16 % 2) return UNKNOWN;
  if (mark / 2 - 1 != LARGE) return mark / 2 - 1;
  return TILE_OF(region_of(next_tile(start)), next_tile(start))->end - start;
}

/* Returns the size that was noted. */
static size_t forget(void *block) {
  uintptr_t start = (uintptr_t)block;
  size_t size = size_at(start);
  if (size != UNKNOWN) SET(MARK(region_of(start), start), 0);
  return size;
}

/* For the checker: the size of the block that holds an address or ends at it, or UNKNOWN. */
size_t volley_block_at(uintptr_t address, uintptr_t *start) {
  struct region *region = region_of(address);
  if (!region) return UNKNOWN;
  *start = TILE_OF(region, address)->start;
  size_t size = size_at(*start);
  if (size != UNKNOWN && address - *start <= size) return size;
  for (uintptr_t back = 0; back <= TILE; back += 16)
    if ((size = size_at(*start = address / 16 * 16 - back)) != UNKNOWN) break;
  return address - *start <= size ? size : UNKNOWN;
}

/* The checker's question, and the process that it is for: a child of a fork has no checker. */
static bool (*_Atomic is_in_use)(uintptr_t start, size_t size, void *caller);
static _Atomic pid_t asker;

void volley_ask_before_freeing(bool (*question)(uintptr_t, size_t, void *)) {
  is_in_use = question;
  asker = getpid();
}

void volley_watch(uintptr_t address) {
  uintptr_t start;
  if (volley_block_at(address, &start) == UNKNOWN) return;
  _Atomic uint16_t *mark = MARK(region_of(start), start);
  uint16_t seen = *mark;
  if (seen && !(seen & WATCHED)) atomic_compare_exchange_strong(mark, &seen, seen | WATCHED);
}

/* Whether MPI may yet read or write the block. It is then never freed, so that the program can go on. */
static bool must_stay(void *block, void *caller) {
  uintptr_t start = (uintptr_t)block;
  struct region *region = region_of(start);
  if (!region || !(*MARK(region, start) & WATCHED) || asker != getpid()) return false;
  int saved = errno;
  size_t size = size_at(start);
  bool stays = size != UNKNOWN && is_in_use(start, size, caller);
  errno = saved;
  return stays;
}

/* The function that this one hides. Looking it up may allocate, and does without if that fails. */
static void *next(void *_Atomic *known, const char *name) {
  static __thread volatile bool is_looking __attribute__((tls_model("initial-exec")));
  if (!*known && !is_looking) {
    is_looking = true;
    *known = dlsym(RTLD_NEXT, name);
    is_looking = false;
  }
  return *known;
}

#define NEXT(name) ({ static void *_Atomic known; (__typeof__(&name))next(&known, #name); })
/* Passing a call on as the last act leaves no frame of ours in a sanitizer's reports. */
#define ALLOCATE(name, size, ...)   \
  __auto_type hidden = NEXT(name);  \
  if (!hidden) return NULL;         \
  return is_noting ? note(hidden(__VA_ARGS__), size) : hidden(__VA_ARGS__)

void *malloc(size_t size) { ALLOCATE(malloc, size, size); }
void *calloc(size_t count, size_t size) { ALLOCATE(calloc, count * size, count, size); }
void *memalign(size_t alignment, size_t size) { ALLOCATE(memalign, size, alignment, size); }
void *aligned_alloc(size_t alignment, size_t size) { ALLOCATE(aligned_alloc, size, alignment, size); }

int posix_memalign(void **block, size_t alignment, size_t size) {
  __auto_type hidden = NEXT(posix_memalign);
  if (!is_noting) return hidden(block, alignment, size);
  int failure = hidden(block, alignment, size);
  if (!failure) note(*block, size);
  return failure;
}

void *realloc(void *old, size_t size) {
  __auto_type hidden = NEXT(realloc);
  if (!is_noting) return hidden ? hidden(old, size) : NULL;
  if (must_stay(old, __builtin_return_address(0))) {
    size_t kept = size_at((uintptr_t)old);
    void *copy = malloc(size);
    return copy ? memcpy(copy, old, kept < size ? kept : size) : NULL;
  }
  size_t old_size = forget(old);
  void *new = hidden(old, size);
  if (!new && size) note(old, old_size);
  return note(new, size);
}

void free(void *block) {
  __auto_type hidden = NEXT(free);
  if (must_stay(block, __builtin_return_address(0))) return;
  forget(block);
  if (hidden) hidden(block);
}

/* A program that asks may use all that it is told of. */
size_t malloc_usable_size(void *block) {
  size_t size = NEXT(malloc_usable_size)(block);
  if (forget(block) != UNKNOWN) note(block, size);
  return size;
}

static Dl_info file_of(void *address) {
  Dl_info file = {0};
  dladdr(address, &file);
  return file;
}

/* Keeps this library from the programs that a rank starts. A script has to pass it on. */
static void leave_preloads(const char *own) {
  char *list = getenv("LD_PRELOAD"), *entry = list ? strstr(list, own) : NULL, *rest;
  if (!entry) return;
  if (!strcmp(list, own)) {
    unsetenv("LD_PRELOAD");
  } else if (entry > list && !strcmp(entry, own) && (rest = strndup(list, entry - list - 1))) {
    setenv("LD_PRELOAD", rest, 1);
    free(rest);
  }
}

/* Notes are right only if every block comes from the C library, and goes back by way of this one. */
__attribute__((constructor)) static void start(void) {
  static const char *const names[] = {"malloc", "calloc", "realloc", "free", "malloc_usable_size"};
  Dl_info own = file_of(&is_noting), libc = file_of(dlsym(RTLD_NEXT, "gnu_get_libc_version"));
  bool is_between = true;
  for (size_t i = 0; i < sizeof names / sizeof *names; i++)
    is_between &= file_of(dlsym(RTLD_DEFAULT, names[i])).dli_fbase == own.dli_fbase &&
                  file_of(dlsym(RTLD_NEXT, names[i])).dli_fbase == libc.dli_fbase;
  is_noting = is_between;
  extern int PMPI_Init(int *, char ***) __attribute__((weak));
  if (PMPI_Init) leave_preloads(own.dli_fname);
}
