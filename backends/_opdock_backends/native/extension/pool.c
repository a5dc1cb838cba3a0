/* Thread n is offered part n, so that repeated calls find their data in that core's cache. The
 * caller takes back any offer that is still open when it runs out of work, so it never waits for a
 * thread to wake, and a pool whose threads failed to start still gives the result. */
#define _GNU_SOURCE
#include "pool.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>

#include "processor.h"

/* Waking a thread takes some tens of microseconds, so it spins for a few times that first. */
enum { SPIN_NANOSECONDS = 200000, SPINS_PER_CLOCK_READ = 64, NAP_NANOSECONDS = 50000 };

enum { IDLE, OFFERED, RUNNING };

typedef struct {
  _Alignas(CACHE_LINE) atomic_int state;
  /* The job is written before the offer and read only after it is accepted. */
  od_task *task;
  void *context;
  int parts;
  int threads;
  _Alignas(CACHE_LINE) atomic_bool asleep;
  pthread_mutex_t mutex;
  pthread_cond_t wakeup;
} worker;

static worker workers[POOL_MAX_THREADS]; /* slot 0 stands for the caller */
static _Alignas(CACHE_LINE) atomic_int next_part;
static _Alignas(CACHE_LINE) atomic_bool busy;
static int started = 1; /* guarded by `busy` */
static atomic_int size = 1;
static _Thread_local bool serial_thread;

int64_t pool_clock(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

/* Spins for a while, and tells whether the worker came to `state`. */
static bool spin_until(worker *self, int state) {
  for (int64_t deadline = 0;;) {
    for (int spin = 0; spin < SPINS_PER_CLOCK_READ; spin++) {
      if (atomic_load_explicit(&self->state, memory_order_acquire) == state) return true;
      processor_relax();
    }
    if (!deadline) {
      deadline = pool_clock() + SPIN_NANOSECONDS;
      continue;
    }
    if (pool_clock() > deadline) return false;
    sched_yield(); /* the thread that we wait for may need this very core */
  }
}

/* Threads wake each other as a binary tree, so that the caller pays for two wakes at most. */
static void wake_children(int parent, int threads) {
  for (int child = 2 * parent + 1; child <= 2 * parent + 2 && child < threads; child++) {
    worker *sleeper = &workers[child];
    if (!atomic_load(&sleeper->asleep)) continue;
    pthread_mutex_lock(&sleeper->mutex);
    atomic_store(&sleeper->asleep, false);
    pthread_mutex_unlock(&sleeper->mutex);
    pthread_cond_signal(&sleeper->wakeup);
  }
}

static void sleep_until_woken(worker *self) {
  pthread_mutex_lock(&self->mutex);
  atomic_store(&self->asleep, true);
  while (atomic_load(&self->asleep) && atomic_load(&self->state) != OFFERED)
    pthread_cond_wait(&self->wakeup, &self->mutex);
  atomic_store(&self->asleep, false);
  pthread_mutex_unlock(&self->mutex);
}

static void run_spare_parts(int parts, int threads, od_task *task, void *context) {
  if (parts == threads) return;
  for (int part; (part = atomic_fetch_add(&next_part, 1)) < parts;) task(context, part);
}

static void *work(void *argument) {
  worker *self = argument;
  const int index = (int)(self - workers);
  float_mode_enter();
  for (;;) {
    if (!spin_until(self, OFFERED)) sleep_until_woken(self);
    int expected = OFFERED;
    if (!atomic_compare_exchange_strong(&self->state, &expected, RUNNING)) continue;
    wake_children(index, self->threads);
    self->task(self->context, index);
    run_spare_parts(self->parts, self->threads, self->task, self->context);
    atomic_store_explicit(&self->state, IDLE, memory_order_release);
  }
  return NULL;
}

bool pool_detach(void *(*function)(void *), void *argument) {
  /* It inherits this mask, which leaves signals such as Ctrl-C to Python's own threads. */
  sigset_t blocked, saved;
  sigfillset(&blocked);
  sigdelset(&blocked, SIGSEGV);
  sigdelset(&blocked, SIGBUS);
  pthread_sigmask(SIG_SETMASK, &blocked, &saved);
  pthread_t thread;
  const bool has_started = !pthread_create(&thread, NULL, function, argument);
#ifdef __linux__
  if (has_started) pthread_setname_np(thread, function == work ? "opdock" : "opdock-memory");
#endif
  if (has_started) pthread_detach(thread);
  pthread_sigmask(SIG_SETMASK, &saved, NULL);
  return has_started;
}

/* Starts workers up to `threads`, and returns how many threads there are to use. */
static int start_workers(int threads) {
  for (; started < threads; started++) {
    worker *self = &workers[started];
    atomic_store(&self->state, IDLE);
    atomic_store(&self->asleep, false);
    pthread_mutex_init(&self->mutex, NULL);
    pthread_cond_init(&self->wakeup, NULL);
    if (!pool_detach(work, self)) return started;
  }
  return threads;
}

void pool_run(int parts, od_task *task, void *context) {
  int threads = parts > 1 ? pool_threads() : 1;
  if (threads == 1 || atomic_exchange(&busy, true)) {
    for (int part = 0; part < parts; part++) task(context, part);
    return;
  }
  threads = start_workers(threads < parts ? threads : parts);
  atomic_store_explicit(&next_part, threads, memory_order_relaxed);
  for (int index = 1; index < threads; index++) {
    worker *helper = &workers[index];
    helper->task = task;
    helper->context = context;
    helper->parts = parts;
    helper->threads = threads;
    atomic_store_explicit(&helper->state, OFFERED, memory_order_release);
  }
  /* A wake that slips past a worker on its way to sleep only costs that worker's help. */
  wake_children(0, threads);

  task(context, 0);
  run_spare_parts(parts, threads, task, context);
  for (int index = threads - 1; index > 0; index--) {
    int expected = OFFERED;
    if (atomic_load_explicit(&workers[index].state, memory_order_relaxed) == OFFERED &&
        atomic_compare_exchange_strong(&workers[index].state, &expected, IDLE))
      task(context, index);
  }
  for (int index = 1; index < threads; index++)
    while (!spin_until(&workers[index], IDLE))
      nanosleep(&(struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
  atomic_store_explicit(&busy, false, memory_order_release);
}

/* A forked child has none of the workers, whatever the parent was doing. */
static void forget_workers(void) {
  started = 1;
  atomic_store(&busy, false);
}

int pool_init(void) { return pthread_atfork(NULL, NULL, forget_workers); }

void pool_resize(int threads) { atomic_store(&size, threads); }

bool pool_set_serial(bool serial) {
  const bool previous = serial_thread;
  serial_thread = serial;
  return previous;
}

int pool_pieces(int threads, int64_t bytes) {
  enum { PIECE_BYTES = 1 << 20, MOST_FOR_EACH = 8 };
  const int64_t each = threads > 1 ? bytes / PIECE_BYTES / threads : 1;
  return threads * (int)(each < 1 ? 1 : each > MOST_FOR_EACH ? MOST_FOR_EACH : each);
}

int pool_threads(void) {
  return serial_thread ? 1 : atomic_load_explicit(&size, memory_order_relaxed);
}
