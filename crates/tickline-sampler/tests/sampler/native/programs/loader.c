// Loads libraries in turn, each in the place of the last. The arguments are pairs of a path and a function.
// It deletes each file, and calls the function until there is a file of that name again.
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

int main(int count, char** arguments) {
  for (int i = 1; i + 1 < count; i += 2) {
    void* library = dlopen(arguments[i], RTLD_NOW);
    void (*function)(long) = (void (*)(long))dlsym(library, arguments[i + 1]);
    unlink(arguments[i]);
    puts("loaded");
    fflush(stdout);
    while (access(arguments[i], F_OK) != 0) function(3000000);
    dlclose(library);
  }
  return 1;
}
