/* Fresh pages cost a third to a half of a simple call's time, since the system must fault them in
 * and clear them. So results get their memory from a NumPy allocator (NEP 49) that keeps freed
 * blocks. They stay ordinary arrays, and a block comes here only once NumPy is done with it. */
#include "recycling.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "pool.h"
#include "processor.h"

enum {
  MIN_BYTES = 1 << 20,
  MAX_BLOCKS = 64,
  /* While operands stay in the caches, loads that straddle lines cost a tenth. So a result starts
   * where its input does within a line. A larger one starts a line, for streaming stores. */
  MAX_ALIKE_BYTES = 8 << 20,
  MALLOC_ALIGNMENT = 16,
  /* NumPy's own threshold. */
  HUGE_PAGES_BYTES = 4 << 20,
  /* Smaller blocks are as much as malloc would hold on to, and marking them costs too much. */
  RECLAIMABLE_BYTES = 32 << 20,
  /* A block goes back to the system once it has gone unused for a whole tick. */
  TICK_NANOSECONDS = 500000000,
};

/* A mapping. While an array has it, its first page holds `bytes`, and the data starts in its
 * second.
 */
typedef struct {
  char *base;
  size_t bytes;
  int64_t tick; /* in which it was freed */
} block;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static block kept[MAX_BLOCKS]; /* the oldest first */
static int kept_count;
static size_t kept_bytes, bound, page;
static int64_t tick;
static bool has_sweeper, wants_huge_pages;
static PyObject *capsule;
static _Thread_local size_t next_offset;

/* With the lock held. */
static block remove_block(int index) {
  const block found = kept[index];
  memmove(kept + index, kept + index + 1, (size_t)(--kept_count - index) * sizeof *kept);
  kept_bytes -= found.bytes;
  return found;
}

/* With the lock held, so that a fork finds each block either kept or gone. */
static void release_oldest(void) {
  const block oldest = remove_block(0);
  munmap(oldest.base, oldest.bytes);
}

static void release_all(void) {
  pthread_mutex_lock(&lock);
  while (kept_count) release_oldest();
  pthread_mutex_unlock(&lock);
}

static void *sweep(void *unused) {
  for (bool is_needed = true; is_needed;) {
    nanosleep(&(struct timespec){.tv_nsec = TICK_NANOSECONDS}, NULL);
    pthread_mutex_lock(&lock);
    while (kept_count && kept[0].tick < tick) release_oldest();
    tick++;
    is_needed = has_sweeper = kept_count > 0;
    pthread_mutex_unlock(&lock);
  }
  return unused;
}

/* Under `ulimit -v` or `-d`, what is kept here would be missed by some other allocation. */
static bool is_limited(void) {
  struct rlimit space, data;
  return getrlimit(RLIMIT_AS, &space) || getrlimit(RLIMIT_DATA, &data) ||
         space.rlim_cur != RLIM_INFINITY || data.rlim_cur != RLIM_INFINITY;
}

/* Eight sizes to each power of two, so that arrays of nearly one length share their blocks. */
static size_t block_bytes_for(size_t bytes) {
  const size_t needed = bytes + page + CACHE_LINE,
               eighth = (size_t)1 << (60 - __builtin_clzll(needed));
  const size_t unit = eighth > page ? eighth : page;
  return (needed + unit - 1) / unit * unit;
}

static char *map(size_t bytes) {
  char *base = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (base == MAP_FAILED) return NULL;
#ifdef MADV_HUGEPAGE
  if (wants_huge_pages && bytes >= HUGE_PAGES_BYTES) madvise(base, bytes, MADV_HUGEPAGE);
#endif
  return base;
}

static void *take(void *Py_UNUSED(context), size_t size) {
  if (size > SIZE_MAX / 2) return NULL;
  const size_t bytes = block_bytes_for(size);
  char *base = NULL;
  pthread_mutex_lock(&lock);
  for (int index = kept_count - 1; index >= 0 && !base; index--)
    if (kept[index].bytes == bytes) base = remove_block(index).base;
  pthread_mutex_unlock(&lock);
  if (!base && !(base = map(bytes))) {
    release_all();
    if (!(base = map(bytes))) return NULL;
  }
  *(size_t *)base = bytes;
  return base + page + next_offset;
}

static block block_of(void *data) {
  char *const base = (char *)data - (uintptr_t)data % page - page;
  return (block){base, *(size_t *)base, 0};
}

static void give_back(void *Py_UNUSED(context), void *data, size_t Py_UNUSED(size)) {
  if (!data) return;
  block freed = block_of(data);
  const size_t room = freed.bytes >= RECLAIMABLE_BYTES && is_limited() ? 0 : bound;
#ifdef MADV_FREE
  /* The system may now take these pages whenever it is short, until they are written again. */
  if (freed.bytes >= RECLAIMABLE_BYTES && freed.bytes <= room)
    madvise(freed.base, freed.bytes, MADV_FREE);
#endif
  pthread_mutex_lock(&lock);
  const bool keeps = freed.bytes <= room && (has_sweeper = has_sweeper || pool_detach(sweep, NULL));
  while (kept_count && (kept_bytes + keeps * freed.bytes > room || kept_count + keeps > MAX_BLOCKS))
    release_oldest();
  if (keeps) {
    freed.tick = tick;
    kept[kept_count++] = freed;
    kept_bytes += freed.bytes;
  }
  pthread_mutex_unlock(&lock);
  if (!keeps) munmap(freed.base, freed.bytes);
}

static void *take_zeroed(void *context, size_t count, size_t size) {
  size_t bytes;
  void *data = __builtin_mul_overflow(count, size, &bytes) ? NULL : take(context, bytes);
  return data ? memset(data, 0, bytes) : NULL;
}

/* For ndarray.resize. */
static void *retake(void *context, void *data, size_t size) {
  const size_t held = data ? block_of(data).bytes : 0;
  if (size <= SIZE_MAX / 2 && held == block_bytes_for(size)) return data;
  void *moved = take(context, size);
  if (!moved || !data) return moved;
  const size_t room = held - page - (uintptr_t)data % page;
  memcpy(moved, data, room < size ? room : size);
  give_back(context, data, 0);
  return moved;
}

static void before_fork(void) { pthread_mutex_lock(&lock); }
static void in_parent(void) { pthread_mutex_unlock(&lock); }

static void in_child(void) {
  has_sweeper = false;
  pthread_mutex_unlock(&lock);
  release_all();
}

int recycling_init(void) {
  static PyDataMem_Handler handler = {"opdock", 1, {NULL, take, take_zeroed, retake, give_back}};
  const char *const asked = getenv("NUMPY_MADVISE_HUGEPAGE");
  wants_huge_pages = !asked || atoi(asked);
  page = (size_t)sysconf(_SC_PAGESIZE);
  capsule = PyCapsule_New(&handler, "mem_handler", NULL);
  return !capsule || pthread_atfork(before_fork, in_parent, in_child);
}

void recycling_set_bound(int64_t bytes) { bound = (size_t)bytes; }

PyObject *recycling_enter(int64_t bytes, const void *beside) {
  if (bytes < MIN_BYTES) return NULL;
  if ((size_t)bytes > bound || is_limited()) return release_all(), NULL;
  next_offset = bytes <= MAX_ALIKE_BYTES ? (uintptr_t)beside & (CACHE_LINE - MALLOC_ALIGNMENT) : 0;
  PyObject *usual = PyDataMem_SetHandler(capsule);
  if (!usual) PyErr_Clear();
  if (!usual || usual == PyDataMem_DefaultHandler) return usual;
  recycling_leave(usual);
  return NULL;
}

void recycling_leave(PyObject *entered) {
  if (!entered) return;
  PyObject *type, *value, *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  Py_XDECREF(PyDataMem_SetHandler(entered));
  Py_DECREF(entered);
  PyErr_Restore(type, value, traceback);
}
