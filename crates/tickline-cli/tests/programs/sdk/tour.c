/* Uses tickline.h from C. With a folder, it records by itself. */
#include <stdio.h>
#include <tickline.h>

int main(int argc, char** argv) {
  tickline_recording* recording = NULL;
  const tickline_recording_options options = {.size = sizeof options, .on_full = TICKLINE_ON_FULL_WAIT};
  if (argc > 1 && tickline_recording_start(argv[1], &options, &recording) != TICKLINE_OK) {
    fprintf(stderr, "tour: %s\n", tickline_last_error());
    return 1;
  }
  const tickline_site site = tickline_site_named(tickline_domain_named("solver"), "iterate");
  tickline_push(NULL, "solve");
  for (int i = 0; i < 5; ++i) {
    const tickline_arg number = {"i", TICKLINE_ARG_INT, {.integer = i}};
    tickline_end(tickline_begin_with(site, &number, 1));
    tickline_end(tickline_begin_formatted(NULL, "check %d of %s", i, "five"));
  }
  tickline_pop(NULL);
  return tickline_recording_finish(recording) == TICKLINE_OK ? 0 : 1;
}
