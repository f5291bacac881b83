/* Loads a libpython, starts it, runs it and ends it. Before each step it prints a line and waits for one. */
#include <dlfcn.h>
#include <stdio.h>

static void step(void) {
  puts("");
  fflush(stdout);
  getchar();
}

int main(int count, char** arguments) {
  step();
  void* python = dlopen(arguments[count - 1], RTLD_NOW | RTLD_GLOBAL);
  step();
  ((void (*)(void))dlsym(python, "Py_Initialize"))();
  step();
  ((int (*)(const char*))dlsym(python, "PyRun_SimpleString"))("def embedded(): input('\\n')\nembedded()");
  ((void (*)(void))dlsym(python, "Py_Finalize"))();
  step();
}
