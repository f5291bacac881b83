// A library of functions that spin, wait or call back. NAME tells its builds apart.
#include <unistd.h>

static volatile long sink;

void NAME(long count) {
  for (long i = 0; i < count; i++) sink += i;
}

void other(long count) {
  for (long i = 0; i < count; i++) sink -= i;
}

void rest(void) {
  pause();  // rest
  sink = 1;
}

void call_back(void (*function)(void)) {
  function();  // call back
  sink = 2;
}
