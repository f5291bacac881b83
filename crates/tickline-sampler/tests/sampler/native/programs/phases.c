// Calls two functions in turn, and keeps the monotonic microsecond of each call in the file that its argument
// names.
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { MOST_CALLS = 1 << 20, ROUNDS = 300000 };

static volatile long sink;

__attribute__((noipa)) static void even(void) {
  for (int i = 0; i < ROUNDS; i++) sink++;
}

__attribute__((noipa)) static void odd(void) {
  for (int i = 0; i < ROUNDS; i++) sink--;
}

int main(int count, char** arguments) {
  const int file = open(arguments[count - 1], O_RDWR | O_CREAT, 0600);
  if (ftruncate(file, MOST_CALLS * sizeof(long)) != 0) return 1;
  long* times = mmap(NULL, MOST_CALLS * sizeof(long), PROT_WRITE, MAP_SHARED, file, 0);
  puts("started");
  fflush(stdout);
  for (int call = 0; call < MOST_CALLS; call++) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    times[call] = now.tv_sec * 1000000 + now.tv_nsec / 1000;
    if (call % 2 == 0) even();
    if (call % 2 == 1) odd();
  }
}
