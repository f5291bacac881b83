// Does what a preloaded signal could disturb, and ends with status 0 only if it has noticed nothing.
#define _GNU_SOURCE
#include <assert.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static volatile sig_atomic_t received;

static void receive(int number) { received += number == SIGURG; }

// Several ticks of CPU time.
__attribute__((noipa)) static void compute(void) {
  struct timespec start, now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
  do {
    for (volatile int i = 0; i < 1000; i++) {
    }
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  } while ((now.tv_sec - start.tv_sec) * 1000000000 + now.tv_nsec - start.tv_nsec < 25000000);
}

// It leaves less of its stack than a signal's frame takes.
static void* fill_stack(void* result) {
  pthread_attr_t attributes;
  char* bottom;
  size_t size;
  pthread_getattr_np(pthread_self(), &attributes);
  pthread_attr_getstack(&attributes, (void**)&bottom, &size);
  volatile char room[(char*)&attributes - bottom - 700];
  room[0] = 0;
  compute();
  return room[0] == 0 ? result : NULL;
}

static void on_smallest_stack(void) {
  pthread_attr_t attributes;
  pthread_t thread;
  void* result;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN);
  assert(pthread_create(&thread, &attributes, fill_stack, &thread) == 0);
  assert(pthread_join(thread, &result) == 0 && result == &thread);
}

static void with_all_blocked(void) {
  sigset_t all, earlier;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, &earlier);
  compute();
  assert(sigtimedwait(&all, NULL, &(struct timespec){0}) == -1);
  sigprocmask(SIG_SETMASK, &earlier, NULL);
}

static void with_own_handler(void) {
  struct sigaction found;
  assert(sigaction(SIGURG, NULL, &found) == 0 && found.sa_handler == SIG_DFL);
  assert(signal(SIGURG, receive) == SIG_DFL);
  compute();
  raise(SIGURG);
  assert(received == 1);
}

int main(int count, char** arguments) {
  compute();
  if (count > 1) return 0;
  on_smallest_stack();
  on_smallest_stack();
  with_all_blocked();
  for (int i = 0; i < 200; i++) {
    for (volatile int j = 0; j < 50000; j++) {
    }
    assert(usleep(10) == 0);
  }
  if (fork() == 0) {
    compute();
    execle(arguments[0], arguments[0], "alone", NULL, (char*[]){NULL});
    _exit(1);
  }
  int status;
  assert(wait(&status) > 0 && status == 0);
  with_own_handler();
  return 0;
}
