/* Uses tickline.h from C. With a folder, it records by itself. */
#include <stdio.h>
#include <tickline.h>

static int count_call(void* calls) { return ++*(int*)calls, 0; }

static int benchmark(void) {
  int calls = 0;
  tickline_measurement* result = NULL;
  tickline_figures figures = {.size = sizeof figures};
  const tickline_bench_options options = {
      .size = sizeof options, .warmup = TICKLINE_NONE, .repetitions = 4, .no_breakdown = true};
  tickline_bench(NULL, &options, count_call, &calls, &result);
  const bool has_worked = tickline_measurement_figures(result, &figures) == TICKLINE_OK;
  tickline_measurement_destroy(result);
  return has_worked && figures.repetitions == (uint64_t)calls;
}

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
  return tickline_recording_finish(recording) == TICKLINE_OK && benchmark() ? 0 : 1;
}
