/* Ten steps. With an argument they last two seconds, for the examples that narrow a recording. */
#include <poll.h>
#include <tickline.h>

int main(int count, char** words) {
  (void)words;
  for (int step = 0; step < 10; ++step) {
    tickline_push(NULL, "solve");
    poll(NULL, 0, count > 1 ? 220 : 1);
    tickline_pop(NULL);
  }
  return 0;
}
