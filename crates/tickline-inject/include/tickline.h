/* Tickline for C99 and later, and for C++. Generated from the library's source; do not edit.
 *
 * Texts are null-terminated UTF-8 unless a length comes with them, and are copied during the call.
 * No function unwinds. With TICKLINE_DISABLE defined, every function does nothing and succeeds,
 * results are zero, and the library is not needed. */

#ifndef TICKLINE_H
#define TICKLINE_H

#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#if defined(__MINGW32__)
#define TICKLINE_PRIVATE_FORMAT(place, first) __attribute__((format(__MINGW_PRINTF_FORMAT, place, first)))
#elif defined(__GNUC__) || defined(__clang__)
#define TICKLINE_PRIVATE_FORMAT(place, first) __attribute__((format(printf, place, first)))
#else
#define TICKLINE_PRIVATE_FORMAT(place, first)
#endif

#if defined(TICKLINE_DISABLE)
#define TICKLINE_API static inline
#elif defined(_WIN32)
#define TICKLINE_API __declspec(dllimport)
#elif defined(__GNUC__) && !defined(__clang__)
/* Saves a jump in each call. */
#define TICKLINE_API __attribute__((visibility("default"), nothrow, noplt))
#else
#define TICKLINE_API __attribute__((visibility("default"), nothrow))
#endif

// `value.integer` is set.
#define TICKLINE_ARG_INT 0

// `value.natural` is set.
#define TICKLINE_ARG_UINT 1

// `value.real` is set.
#define TICKLINE_ARG_DOUBLE 2

// `value.integer` is set, to zero for false.
#define TICKLINE_ARG_BOOL 3

// `value.text` is set.
#define TICKLINE_ARG_TEXT 4

// Fail with `TICKLINE_EXISTS` if the folder holds another run's recording.
#define TICKLINE_IF_EXISTS_REFUSE 0

// Add to that recording.
#define TICKLINE_IF_EXISTS_APPEND 1

// Delete that recording first.
#define TICKLINE_IF_EXISTS_REPLACE 2

// At a full buffer, a thread waits while writing makes progress.
#define TICKLINE_ON_FULL_WAIT 1

// At a full buffer, a thread drops events and counts them.
#define TICKLINE_ON_FULL_DROP 2

// The most arguments that one call takes. Further ones are left out, and that is counted.
#define TICKLINE_MAX_ARGS 64

// In a benchmark's settings, zero asks for the default, and this for zero.
#define TICKLINE_NONE (-1)

// Nothing is timed, and every call succeeds. The modes have the numbers of MIOpen's `--wall`.
#define TICKLINE_LAUNCH_OFF 0

// Waits after each launch. Host time is the call and the wait.
#define TICKLINE_LAUNCH_WALL_CLOCK 1

// Waits after each launch. Host time is the call alone.
#define TICKLINE_LAUNCH_WAIT_EACH 2

// Waits once, at the end. Host time is the call alone.
#define TICKLINE_LAUNCH_WAIT_ONCE 3

// The convolution computes its output.
#define TICKLINE_FORWARD 0

// It computes its input's gradient.
#define TICKLINE_BACKWARD_DATA 1

// It computes its weights' gradient.
#define TICKLINE_BACKWARD_WEIGHTS 2

// The handle is a `cudaStream_t` or a `CUstream`.
#define TICKLINE_CUDA 1

// The handle is a `hipStream_t`.
#define TICKLINE_HIP 2

// The handle is a `cl_command_queue`. Device times need `CL_QUEUE_PROFILING_ENABLE` on it.
#define TICKLINE_OPENCL 3

// A default stream is that of the calling thread's current device.
#define TICKLINE_CURRENT_DEVICE (-1)

// The rank of a sample that was not reduced over ranks.
#define TICKLINE_NO_RANK (-1)

// How a call went. After any but `TICKLINE_OK`, `tickline_last_error` gives the cause.
// Later releases may add values.
typedef enum tickline_status {
  // It worked.
  TICKLINE_OK = 0,
  // A pointer is null, or a value is not one that the function takes.
  TICKLINE_INVALID_ARGUMENT = 1,
  // The call does not fit the state, as when a second recording is started.
  TICKLINE_WRONG_STATE = 2,
  // The folder holds something already.
  TICKLINE_EXISTS = 3,
  // A file could not be made or written. `errno` is set.
  TICKLINE_IO_ERROR = 4,
  // A fault in Tickline.
  TICKLINE_INTERNAL_ERROR = 5,
  // The vendor's library is missing or too old, or it finds no device.
  TICKLINE_NO_DEVICE = 6,
  // A call into the vendor's library failed.
  TICKLINE_DEVICE_ERROR = 7,
  // A statistic was asked for before enough was timed.
  TICKLINE_NO_SAMPLES = 8,
  // A function of the program's failed, or gave a time that is negative or not finite.
  TICKLINE_CALLBACK_FAILED = 9,
} tickline_status;

// A device range that has begun. Null is one that is not being recorded.
typedef struct tickline_device_range tickline_device_range;

// The values of one iteration, while they are being computed.
typedef struct tickline_iteration tickline_iteration;

// A solver's progress: a time and named values for each iteration. While a recording runs, each value is also
// a counter in it. One thread at a time may use it.
typedef struct tickline_iteration_log tickline_iteration_log;

// What a launch timer measured.
typedef struct tickline_launch_report tickline_launch_report;

// Times each launch on the host and on the device. One thread at a time may use it.
typedef struct tickline_launch_timer tickline_launch_timer;

// The result of a benchmark. Its texts last as long as it does. One thread at a time may use it.
typedef struct tickline_measurement tickline_measurement;

// Times a framework's operators by their full names. Any number of threads may share it.
// A null one records nothing.
typedef struct tickline_operator_profiler tickline_operator_profiler;

// A recording of this process, and of those that it forks.
typedef struct tickline_recording tickline_recording;

// Measures the host's time, leaving out pauses. A call in the wrong state gives `TICKLINE_WRONG_STATE` and
// changes nothing. A null one is disabled: every call succeeds, and every time is zero.
typedef struct tickline_stopwatch tickline_stopwatch;

// A stream or queue that the program owns, with a pool of events. Any number of threads may share it.
typedef struct tickline_stream tickline_stream;

// Times intervals from tic to toc, and keeps them. One thread at a time may use it.
//
// Every figure but the total is for one repetition. An interval of many repetitions is one sample.
typedef struct tickline_timer tickline_timer;

// A function of the program's. Like the two below, it gives zero if it worked, and must not throw.
typedef int (*tickline_action_function)(void *data);

// Settings for a benchmark. Set `size`; a field left at zero has its default.
typedef struct tickline_bench_options {
  // `sizeof(tickline_bench_options)`, which lets later releases add fields.
  size_t size;
  // What the result is called.
  const char *name;
  // Warms up with this many repetitions or `TICKLINE_NONE`, instead of until the time has settled.
  int64_t warmup;
  // Times exactly this many repetitions, whatever the other limits say.
  int64_t repetitions;
  // Times at least this many, unless a limit comes first. The default is 10.
  int64_t min_repetitions;
  // Times at most this many.
  int64_t max_repetitions;
  // Puts this many repetitions in each sample, instead of as few as the clock needs.
  int64_t batch;
  // Goes on until the samples add up to this, unless a limit comes first. The default is 0.2.
  double min_time_s;
  // Goes on until the result's `noise_pct` is at most this. The default is 1, and infinity sets no target.
  double noise_pct;
  // Takes no further sample after this much wall time. The default is 10.
  double time_limit_s;
  // The floating-point operations in one repetition, for `flops_per_s`.
  double flops;
  // The bytes that one repetition moves, for `bytes_per_s`.
  uint64_t bytes;
  // Comes before each repetition, untimed, and gets the body's `data`.
  tickline_action_function setup;
  // Evicts the caches before each repetition, untimed.
  bool flush_cache;
  // Holds the stream until a sample's work is queued, so that the host's delay in launching stays out.
  bool hold;
  // Leaves out the breakdown by range.
  bool no_breakdown;
  // In the breakdown, waits for the device wherever a range of the calling thread begins or ends.
  bool synchronize_ranges;
} tickline_bench_options;

// A name and domain that have been looked up. It holds for the life of the process.
typedef uint32_t tickline_site;

// The value of an argument.
typedef union tickline_value {
  int64_t integer;
  uint64_t natural;
  double real;
  const char *text;
} tickline_value;

// An argument of an event. Its texts are copied during the call.
typedef struct tickline_arg {
  // Its name, in UTF-8. An NVTX tool is given the text under "label" in place of the event's name.
  const char *key;
  // One of `TICKLINE_ARG_*`.
  uint32_t kind;
  union tickline_value value;
} tickline_arg;

// Hears of a range's begin or end. It must not throw. The texts last for the call, and the default domain's is empty.
typedef void (*tickline_range_function)(void *data, const char *name, const char *domain);

// Computes an iteration's values, and gives each to `tickline_iteration_set`. It must not use the log.
typedef int (*tickline_values_function)(void *data, struct tickline_iteration *iteration);

// The times of one launch, or a statistic of them.
typedef struct tickline_launch {
  // Set it to `sizeof(tickline_launch)`, which lets later releases add fields.
  size_t size;
  // The host's time from tic to toc: the call that queues the work.
  double enqueue_s;
  // From tic until the device got to the launch, past earlier work.
  double queue_s;
  // The device's time between the two events, including any for which it stood idle.
  double device_s;
  // How long toc waited for the device.
  double wait_s;
} tickline_launch;

// A benchmark's figures. Every time is for one repetition, and one that is not known is NaN.
typedef struct tickline_figures {
  // Set it to `sizeof(tickline_figures)`, which lets later releases add fields.
  size_t size;
  // The middle sample, or the mean of the middle two.
  double median_s;
  // The lower end of the median's 95% confidence interval, which takes six samples.
  double median_low_s;
  // Its upper end.
  double median_high_s;
  // Half its width, as a share of the median.
  double noise_pct;
  // All measured time over all repetitions.
  double mean_s;
  // The samples' standard deviation, which takes two.
  double stddev_s;
  // The fastest sample.
  double min_s;
  // The lower quartile.
  double p25_s;
  // The upper quartile.
  double p75_s;
  // The slowest sample.
  double max_s;
  // The stated bytes over the median.
  double bytes_per_s;
  // The stated operations over the median.
  double flops_per_s;
  // The repetitions that were left out.
  uint64_t warmup;
  // The repetitions in the samples.
  uint64_t repetitions;
  // The most repetitions in one sample.
  uint64_t batch;
} tickline_figures;

// All ranges of one name, as a mean for one repetition.
typedef struct tickline_range_time {
  // Set it to `sizeof(tickline_range_time)`, which lets later releases add fields.
  size_t size;
  // The name, or the template of a formatted one.
  const char *name;
  // The domain's name.
  const char *category;
  // How many there are.
  double count;
  // Their time with the ranges inside them.
  double inclusive_s;
  // Their time without. It is NaN for start/end ranges, which do not nest.
  double self_s;
} tickline_range_time;

// A convolution of images. The shapes are those of the forward pass, whatever the direction.
typedef struct tickline_convolution {
  // `sizeof(tickline_convolution)`, which lets later releases add fields.
  size_t size;
  // `TICKLINE_FORWARD`, `TICKLINE_BACKWARD_DATA` or `TICKLINE_BACKWARD_WEIGHTS`.
  uint32_t direction;
  // Images, channels, height and width.
  uint64_t input[4];
  // Output channels, input channels of a group, height and width.
  uint64_t weights[4];
  // Images, channels, height and width.
  uint64_t output[4];
  // Along the height.
  uint64_t stride;
  // The size of one number.
  uint64_t element_bytes;
  // The time of the calls that prepared the launches.
  double auxiliary_s;
  // The part of that which asked for the size of the workspace.
  double workspace_query_s;
} tickline_convolution;

// Settings for a recording. Set `size`; a field left at zero comes from the environment or is the default.
typedef struct tickline_recording_options {
  // `sizeof(tickline_recording_options)`, which lets later releases add fields.
  size_t size;
  // `TICKLINE_IF_EXISTS_REFUSE`, `TICKLINE_IF_EXISTS_APPEND` or `TICKLINE_IF_EXISTS_REPLACE`.
  uint32_t if_exists;
  // `TICKLINE_ON_FULL_WAIT` or `TICKLINE_ON_FULL_DROP`.
  uint32_t on_full;
  // How far the buffer may grow.
  uint64_t buffer_size;
  // With `record_steps`, how many steps to skip before each turn of recording.
  uint64_t skip_steps;
  // How many steps to record in a turn. Zero records everything.
  uint64_t record_steps;
  // How many turns there are. Zero is without end.
  uint64_t repeat;
  // The most bytes that the folder may take, at least 1,000,000. The oldest events are shed.
  uint64_t max_size;
} tickline_recording_options;

// A scoped range that has begun. Zero is one that is not being recorded.
typedef uint64_t tickline_range;

// A start/end range that has begun. Zero is one that is not being recorded.
typedef uint64_t tickline_async_range;

// A group of ranges, such as one library's. Tables show it as the category. Null is the default domain.
typedef struct tickline_domain tickline_domain;

// Ends an interval, waits for the work in it, and stores its seconds.
typedef int (*tickline_toc_function)(void *data, double *time_s);

// Replaces this rank's `time_s` by the maximum over all ranks, and stores whose that is.
typedef int (*tickline_reduce_function)(void *data, double *time_s, uint32_t *rank);

// One interval from tic to toc.
typedef struct tickline_sample {
  // Set it to `sizeof(tickline_sample)`, which lets later releases add fields.
  size_t size;
  // The whole interval.
  double total_s;
  // How many repetitions it covers.
  uint64_t repetitions;
  // Whose time it is, or `TICKLINE_NO_RANK`.
  int64_t rank;
} tickline_sample;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Repeats `body` until its time is known. The first call of it that fails ends the benchmark.
//
// It measures as `timer` does, or on the host's clock if that is null. The timer gets no samples. It must have
// no interval open, and the body must not use it. `options` may be null.
//
// If the timer has a reduction, each sample is the slowest rank's, and all ranks repeat the body equally often.
// They must all have the same options. The reduction is called a few times after each sample, also with counts.
TICKLINE_API
enum tickline_status tickline_bench(struct tickline_timer *timer,
                                    const struct tickline_bench_options *options,
                                    tickline_action_function body,
                                    void *data,
                                    struct tickline_measurement **measurement);

// Reads the clock, in ticks. Earlier instructions finish before the read.
TICKLINE_API uint64_t tickline_now(void);

// The seconds from one reading to another, or zero if `earlier` is in fact later.
TICKLINE_API double tickline_seconds_between(uint64_t earlier, uint64_t later);

// A reading in nanoseconds since 1970, by the wall clock as it is set now. Use it for labels only.
TICKLINE_API int64_t tickline_unix_ns(uint64_t reading);

// Whether a range begun now would be kept.
TICKLINE_API bool tickline_is_recording(void);

// Records an instant, with `count` arguments.
TICKLINE_API void tickline_mark(tickline_site site, const struct tickline_arg *args, size_t count);

// Records the value that a counter has from now on.
TICKLINE_API void tickline_counter(tickline_site site, double value);

// Begins step `number` for the whole process. It lasts until the next step.
TICKLINE_API void tickline_step(uint64_t number);

// Ends the current step and begins the next. Step 0 begins with the recording.
TICKLINE_API void tickline_next_step(void);

// Stops keeping new events, in the whole process. Ranges that have begun are still kept to their end.
TICKLINE_API void tickline_pause(void);

// Undoes `tickline_pause`.
TICKLINE_API void tickline_resume(void);

// Names this thread in recordings.
TICKLINE_API void tickline_set_thread_name(const char *name);

// Whether a range begun now would go anywhere: to a recording, a benchmark or another tool.
TICKLINE_API bool tickline_is_listening(void);

// Calls `begin` and `end` with `data` for each of this API's scoped ranges, on the range's thread, whether or
// not anything records. The calls nest, and ranges that the functions make with this API are ignored.
//
// With both null, there is no hook from now on. A range that ends does so in the hook in which it began, so
// `data` must last that long. One that its thread leaves open, or that a child has from a fork, has no end.
TICKLINE_API
void tickline_set_range_hook(tickline_range_function begin,
                             tickline_range_function end,
                             void *data);

// Makes a log whose time begins now. Unless `stream` is null, it waits for that before it takes a time.
TICKLINE_API
enum tickline_status tickline_iteration_log_create(const struct tickline_stream *stream,
                                                   struct tickline_iteration_log **log);

// Makes a log that calls `synchronize` with `data` before it takes a time.
TICKLINE_API
enum tickline_status tickline_iteration_log_create_synchronized(tickline_action_function synchronize,
                                                                void *data,
                                                                struct tickline_iteration_log **log);

// Frees a log.
TICKLINE_API void tickline_iteration_log_destroy(struct tickline_iteration_log *log);

// Ends an iteration: takes the time, and then calls `compute` off the clock, unless that is null.
// A failure adds no iteration.
TICKLINE_API
enum tickline_status tickline_iteration_log_record(struct tickline_iteration_log *log,
                                                   tickline_values_function compute,
                                                   void *data);

// Gives the iteration a value, such as its residual.
TICKLINE_API
void tickline_iteration_set(struct tickline_iteration *iteration,
                            const char *name,
                            double value);

// How many iterations there were.
TICKLINE_API size_t tickline_iteration_log_count(const struct tickline_iteration_log *log);

// When iteration `index` ended, in seconds since the log was made, without the time of computing values.
TICKLINE_API
enum tickline_status tickline_iteration_log_time_s(const struct tickline_iteration_log *log,
                                                   size_t index,
                                                   double *time_s);

// The value called `name` of iteration `index`. It gives `TICKLINE_NO_SAMPLES` if that has none.
TICKLINE_API
enum tickline_status tickline_iteration_log_value(const struct tickline_iteration_log *log,
                                                  const char *name,
                                                  size_t index,
                                                  double *value);

// The log as the JSON that Rust and Python give. The text lasts until the next call of this, or the log's end.
TICKLINE_API
const char *tickline_iteration_log_json(struct tickline_iteration_log *log);

// Makes a launch timer, and the events for `planned` launches. More launches than that are timed all the same.
// `mode` is one of `TICKLINE_LAUNCH_*`, and `stream` may be null if that is off.
TICKLINE_API
enum tickline_status tickline_launch_timer_create(const struct tickline_stream *stream,
                                                  uint32_t mode,
                                                  size_t planned,
                                                  struct tickline_launch_timer **timer);

// Frees a launch timer.
TICKLINE_API void tickline_launch_timer_destroy(struct tickline_launch_timer *timer);

// States the floating-point operations of one launch and the bytes that it moves, for the report's rates. Zero states none.
TICKLINE_API
enum tickline_status tickline_launch_timer_set_work(struct tickline_launch_timer *timer,
                                                    double flops,
                                                    uint64_t bytes);

// Comes just before the launch.
TICKLINE_API enum tickline_status tickline_launch_timer_tic(struct tickline_launch_timer *timer);

// Comes just after the launch, and waits for it if the mode says so.
TICKLINE_API enum tickline_status tickline_launch_timer_toc(struct tickline_launch_timer *timer);

// Forgets the tic that has had no toc, if there is one, as after a launch that failed.
TICKLINE_API void tickline_launch_timer_cancel(struct tickline_launch_timer *timer);

// Waits for the launches that have not been waited for, and reports all of them. The timer starts afresh.
TICKLINE_API
enum tickline_status tickline_launch_timer_finish(struct tickline_launch_timer *timer,
                                                  struct tickline_launch_report **report);

// Frees a report, and its texts with it.
TICKLINE_API void tickline_launch_report_destroy(struct tickline_launch_report *report);

// How many launches there were.
TICKLINE_API size_t tickline_launch_report_count(const struct tickline_launch_report *report);

// Launch `index`, counting from zero.
TICKLINE_API
enum tickline_status tickline_launch_report_launch(const struct tickline_launch_report *report,
                                                   size_t index,
                                                   struct tickline_launch *launch);

// The mean of each time, without the first launch unless that is the only one.
TICKLINE_API
enum tickline_status tickline_launch_report_mean(const struct tickline_launch_report *report,
                                                 struct tickline_launch *mean);

// The standard deviation of each time, over the launches in the mean. It takes two of those.
TICKLINE_API
enum tickline_status tickline_launch_report_stddev(const struct tickline_launch_report *report,
                                                   struct tickline_launch *stddev);

// How long the one wait of `TICKLINE_LAUNCH_WAIT_ONCE` took.
TICKLINE_API double tickline_launch_report_final_wait_s(const struct tickline_launch_report *report);

// The stated operations over the mean time on the device, or NaN.
TICKLINE_API double tickline_launch_report_flops_per_s(const struct tickline_launch_report *report);

// The stated bytes over the same, or NaN.
TICKLINE_API double tickline_launch_report_bytes_per_s(const struct tickline_launch_report *report);

// The report as a table, with no newline at its end.
TICKLINE_API const char *tickline_launch_report_table(const struct tickline_launch_report *report);

// Frees a measurement, and its texts with it.
TICKLINE_API void tickline_measurement_destroy(struct tickline_measurement *measurement);

// Its median, spread and rates.
TICKLINE_API
enum tickline_status tickline_measurement_figures(const struct tickline_measurement *measurement,
                                                  struct tickline_figures *figures);

// How many names the breakdown has.
TICKLINE_API size_t tickline_measurement_range_count(const struct tickline_measurement *measurement);

// Name `index` of the breakdown, counting from the longest.
TICKLINE_API
enum tickline_status tickline_measurement_range(const struct tickline_measurement *measurement,
                                                size_t index,
                                                struct tickline_range_time *range);

// The result as a table with its notes, and no newline at its end. The breakdown is by name, or else `nested`.
TICKLINE_API
const char *tickline_measurement_table(const struct tickline_measurement *measurement,
                                       bool nested);

// All of the result, with its paths and samples, as the JSON that Rust and Python give.
TICKLINE_API const char *tickline_measurement_json(const struct tickline_measurement *measurement);

// The lines that MIOpen's RNN driver prints in this mode, for scripts that parse them.
TICKLINE_API const char *tickline_launch_report_miopen_lines(const struct tickline_launch_report *report);

// The lines that MIOpen's convolution driver prints. They last until the next call of this, or the report's end.
TICKLINE_API
enum tickline_status tickline_launch_report_miopen_conv_lines(struct tickline_launch_report *report,
                                                              const struct tickline_convolution *convolution,
                                                              const char **lines);

// Starts a recording as `tickline_recording_start` does, with operators switched on.
TICKLINE_API
enum tickline_status tickline_operator_profiler_start(const char *folder,
                                                      const struct tickline_recording_options *options,
                                                      struct tickline_operator_profiler **profiler);

// Switches operators on or off. Those that have begun are kept, and other ranges are not affected.
TICKLINE_API
void tickline_operator_profiler_set_enabled(const struct tickline_operator_profiler *profiler,
                                            bool enabled);

// Begins step `number`, with operators on or off.
TICKLINE_API
void tickline_operator_profiler_step(const struct tickline_operator_profiler *profiler,
                                     uint64_t number,
                                     bool enabled);

// Begins an operator. End it with `tickline_end`, on the same thread.
TICKLINE_API
tickline_range tickline_operator_profiler_begin(const struct tickline_operator_profiler *profiler,
                                                const char *full_name,
                                                uint64_t worker);

// Begins an operator. End it with `tickline_async_end`, on any thread.
TICKLINE_API
tickline_async_range tickline_operator_profiler_begin_async(const struct tickline_operator_profiler *profiler,
                                                            const char *full_name,
                                                            uint64_t worker);

// Finishes the recording and frees the profiler, which no thread may be using.
TICKLINE_API
enum tickline_status tickline_operator_profiler_stop(struct tickline_operator_profiler *profiler);

// The domain called `name`. It lasts for the life of the process.
TICKLINE_API const tickline_domain *tickline_domain_named(const char *name);

// The site of `name`, by its content.
TICKLINE_API tickline_site tickline_site_named(const tickline_domain *domain, const char *name);

// As `tickline_site_named`, for a name of `length` bytes that need not be terminated.
TICKLINE_API
tickline_site tickline_site_sized(const tickline_domain *domain,
                                  const char *name,
                                  size_t length);

// Makes a site that also has a place in the source. Each call makes another, so keep the result.
// Zero is the site "(other)", for a name that could not be kept.
TICKLINE_API
tickline_site tickline_site_at(const tickline_domain *domain,
                               const char *name,
                               const char *file,
                               uint32_t line);

// Begins a scoped range. End it once, on the same thread.
TICKLINE_API tickline_range tickline_begin(tickline_site site);

// As `tickline_begin`, with `count` arguments.
TICKLINE_API
tickline_range tickline_begin_with(tickline_site site,
                                   const struct tickline_arg *args,
                                   size_t count);

// As `tickline_begin`, with a label of `length` bytes, which is recorded as its argument "label".
TICKLINE_API tickline_range tickline_begin_with_label(tickline_site site, const char *label, size_t length);

// As `tickline_begin`. The name is looked up only while recording.
TICKLINE_API tickline_range tickline_begin_named(const tickline_domain *domain, const char *name);

// Adds `count` arguments to a scoped range that has not ended.
TICKLINE_API void tickline_add_args(tickline_range range, const struct tickline_arg *args, size_t count);

// Ends a scoped range. Ranges may end in any order.
TICKLINE_API void tickline_end(tickline_range range);

// Begins a scoped range that lasts until this thread's matching `tickline_pop` in the same domain.
TICKLINE_API void tickline_push(const tickline_domain *domain, const char *name);

// Ends the range that this thread pushed last in `domain`. A surplus pop is counted and changes nothing.
TICKLINE_API void tickline_pop(const tickline_domain *domain);

// Begins a start/end range, with `count` arguments. It may end on any thread, and is nobody's parent.
TICKLINE_API
tickline_async_range tickline_async_begin(tickline_site site,
                                          const struct tickline_arg *args,
                                          size_t count);

// Ends a start/end range.
TICKLINE_API void tickline_async_end(tickline_async_range range);

// Starts recording to `folder`, which must be new or empty. `options` may be null.
//
// Under `tickline record` the process is being recorded already. This then joins that recording.
//
// On Linux, CUDA's work is recorded too, unless `TICKLINE_GPU` is `off`. If CUDA has not been initialised yet, this sets
// `CUDA_INJECTION64_PATH` until the recording is finished.
TICKLINE_API
enum tickline_status tickline_recording_start(const char *folder,
                                              const struct tickline_recording_options *options,
                                              struct tickline_recording **recording);

// The folder being written. Under `tickline record` it is that command's.
TICKLINE_API const char *tickline_recording_folder(const struct tickline_recording *recording);

// Compresses everything so far. Neither reading nor surviving a kill needs it.
TICKLINE_API enum tickline_status tickline_recording_flush(const struct tickline_recording *recording);

// Stops and frees a recording, or does nothing for null. An error means that events could not be written.
TICKLINE_API enum tickline_status tickline_recording_finish(struct tickline_recording *recording);

// Why the latest call that failed on this thread did. The text lasts until the next one fails.
TICKLINE_API const char *tickline_last_error(void);

// The library's version, such as "0.1.0".
TICKLINE_API const char *tickline_version(void);

// Makes a stopwatch that stands at zero.
TICKLINE_API enum tickline_status tickline_stopwatch_create(struct tickline_stopwatch **watch);

// Frees a stopwatch.
TICKLINE_API void tickline_stopwatch_destroy(struct tickline_stopwatch *watch);

// Starts from zero. It must not be running or paused.
TICKLINE_API enum tickline_status tickline_stopwatch_start(struct tickline_stopwatch *watch);

// Leaves out the time until `tickline_stopwatch_resume`.
TICKLINE_API enum tickline_status tickline_stopwatch_pause(struct tickline_stopwatch *watch);

// Ends a pause.
TICKLINE_API enum tickline_status tickline_stopwatch_resume(struct tickline_stopwatch *watch);

// Stops, also during a pause. `elapsed_s` may be null.
TICKLINE_API
enum tickline_status tickline_stopwatch_stop(struct tickline_stopwatch *watch,
                                             double *elapsed_s);

// Gives the seconds since the last lap, or since the start, and begins the next lap. `lap_s` may be null.
TICKLINE_API enum tickline_status tickline_stopwatch_lap(struct tickline_stopwatch *watch, double *lap_s);

// The seconds so far, in any state.
TICKLINE_API double tickline_stopwatch_elapsed_s(const struct tickline_stopwatch *watch);

// Whether it has been started, and neither paused nor stopped.
TICKLINE_API bool tickline_stopwatch_is_running(const struct tickline_stopwatch *watch);

// Wraps the program's stream, and loads the vendor's library if need be.
//
// `api` is `TICKLINE_CUDA`, `TICKLINE_HIP` or `TICKLINE_OPENCL`. `device` matters only for a default stream of
// CUDA or HIP, and is usually `TICKLINE_CURRENT_DEVICE`. A null CUDA stream is the legacy one.
// The stream must exist whenever it is used through the result or a timer, and its context until those are freed.
TICKLINE_API
enum tickline_status tickline_stream_open(uint32_t api,
                                          void *handle,
                                          int32_t device,
                                          struct tickline_stream **stream);

// Frees the wrapper, and leaves the program's stream alone. Timers that were made from it stay usable.
TICKLINE_API void tickline_stream_close(struct tickline_stream *stream);

// Waits for the work that has been queued on the stream.
TICKLINE_API enum tickline_status tickline_stream_synchronize(const struct tickline_stream *stream);

// Begins a range on the device's track, around the work that is queued on `stream` until it ends.
//
// Neither end waits for the device. A range that cannot be timed is counted in the recording's health, with the
// reason. The stream's context must last until the recording has finished or the process exits.
TICKLINE_API
struct tickline_device_range *tickline_device_begin(const struct tickline_stream *stream,
                                                    const char *name);

// Ends a device range, on any thread unless its stream is the per-thread one.
TICKLINE_API void tickline_device_end(struct tickline_device_range *range);

// Makes a timer on the host's clock.
TICKLINE_API enum tickline_status tickline_timer_create(struct tickline_timer **timer);

// Makes a timer on the host's clock that calls `synchronize` with `data` before it reads the clock at either end.
TICKLINE_API
enum tickline_status tickline_timer_create_synchronized(tickline_action_function synchronize,
                                                        void *data,
                                                        struct tickline_timer **timer);

// Makes a timer on the device's clock, which a pair of events on `stream` reads.
TICKLINE_API
enum tickline_status tickline_timer_create_device_events(const struct tickline_stream *stream,
                                                         struct tickline_timer **timer);

// Makes a timer that measures with the program's own functions, which get `data`.
TICKLINE_API
enum tickline_status tickline_timer_create_custom(tickline_action_function tic,
                                                  tickline_toc_function toc,
                                                  void *data,
                                                  struct tickline_timer **timer);

// Frees a timer.
TICKLINE_API void tickline_timer_destroy(struct tickline_timer *timer);

// Has each toc keep what `slowest` makes of its time. With MPI that is `MPI_Allreduce` with `MPI_MAXLOC`.
TICKLINE_API
enum tickline_status tickline_timer_reduce_with(struct tickline_timer *timer,
                                                tickline_reduce_function slowest,
                                                void *data);

// Begins an interval.
TICKLINE_API enum tickline_status tickline_timer_tic(struct tickline_timer *timer);

// Ends an interval in which the work ran `repetitions` times, waits for that work and keeps the sample.
// `time_s` may be null, and gets the time of one repetition.
TICKLINE_API
enum tickline_status tickline_timer_toc(struct tickline_timer *timer,
                                        uint64_t repetitions,
                                        double *time_s);

// Evicts the device's caches, or the processor's for the host's clock. Call it before the hold and the tic.
// `flushed` may be null, and gets whether this kind of timer can.
TICKLINE_API enum tickline_status tickline_timer_flush_cache(struct tickline_timer *timer, bool *flushed);

// Keeps the stream from starting later work until the toc, so that the host's delay in launching stays out.
// Call it before the tic. `held` may be null, and gets whether this kind of timer can.
//
// Work that waits for the device meanwhile would wait for ever, so the hold ends by itself after `limit_s`.
TICKLINE_API
enum tickline_status tickline_timer_hold(struct tickline_timer *timer,
                                         double limit_s,
                                         bool *held);

// Whether the latest hold ended before its toc, so that the interval may include the host's delay.
TICKLINE_API bool tickline_timer_hold_expired(const struct tickline_timer *timer);

// Forgets the interval that is open, if one is, and ends a hold, as after work that failed.
TICKLINE_API void tickline_timer_cancel(struct tickline_timer *timer);

// Forgets the samples, and the interval if one is open.
TICKLINE_API void tickline_timer_clear(struct tickline_timer *timer);

// The repetitions in all samples.
TICKLINE_API uint64_t tickline_timer_count(const struct tickline_timer *timer);

// The sum of all intervals.
TICKLINE_API double tickline_timer_total_s(const struct tickline_timer *timer);

// The time in the newest sample. Like the four below, it gives `TICKLINE_NO_SAMPLES` if there is none.
TICKLINE_API enum tickline_status tickline_timer_latest_s(const struct tickline_timer *timer, double *time_s);

// The total over the count.
TICKLINE_API enum tickline_status tickline_timer_mean_s(const struct tickline_timer *timer, double *time_s);

// The time in the middle sample, or the mean of the middle two.
TICKLINE_API enum tickline_status tickline_timer_median_s(const struct tickline_timer *timer, double *time_s);

// The time in the fastest sample.
TICKLINE_API enum tickline_status tickline_timer_min_s(const struct tickline_timer *timer, double *time_s);

// The time in the slowest sample.
TICKLINE_API enum tickline_status tickline_timer_max_s(const struct tickline_timer *timer, double *time_s);

// How many samples there are.
TICKLINE_API size_t tickline_timer_sample_count(const struct tickline_timer *timer);

// Sample `index`, counting from the oldest.
TICKLINE_API
enum tickline_status tickline_timer_sample(const struct tickline_timer *timer,
                                           size_t index,
                                           struct tickline_sample *sample);

#ifdef TICKLINE_DISABLE
#ifdef _MSC_VER
#pragma warning(push)
#pragma warning(disable : 4100)
#else
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
#endif
TICKLINE_API enum tickline_status tickline_bench(struct tickline_timer *timer, const struct tickline_bench_options *options, tickline_action_function body, void *data, struct tickline_measurement **measurement) { if (measurement) { *measurement = 0; } return TICKLINE_OK; }
TICKLINE_API uint64_t tickline_now(void) { return 0; }
TICKLINE_API double tickline_seconds_between(uint64_t earlier, uint64_t later) { return 0; }
TICKLINE_API int64_t tickline_unix_ns(uint64_t reading) { return 0; }
TICKLINE_API bool tickline_is_recording(void) { return 0; }
TICKLINE_API void tickline_mark(tickline_site site, const struct tickline_arg *args, size_t count) { }
TICKLINE_API void tickline_counter(tickline_site site, double value) { }
TICKLINE_API void tickline_step(uint64_t number) { }
TICKLINE_API void tickline_next_step(void) { }
TICKLINE_API void tickline_pause(void) { }
TICKLINE_API void tickline_resume(void) { }
TICKLINE_API void tickline_set_thread_name(const char *name) { }
TICKLINE_API bool tickline_is_listening(void) { return 0; }
TICKLINE_API void tickline_set_range_hook(tickline_range_function begin, tickline_range_function end, void *data) { }
TICKLINE_API enum tickline_status tickline_iteration_log_create(const struct tickline_stream *stream, struct tickline_iteration_log **log) { if (log) { *log = 0; } return TICKLINE_OK; }
TICKLINE_API enum tickline_status tickline_iteration_log_create_synchronized(tickline_action_function synchronize, void *data, struct tickline_iteration_log **log) { if (log) { *log = 0; } return TICKLINE_OK; }
TICKLINE_API void tickline_iteration_log_destroy(struct tickline_iteration_log *log) { }
TICKLINE_API enum tickline_status tickline_iteration_log_record(struct tickline_iteration_log *log, tickline_values_function compute, void *data) { return TICKLINE_OK; }
TICKLINE_API void tickline_iteration_set(struct tickline_iteration *iteration, const char *name, double value) { }
TICKLINE_API size_t tickline_iteration_log_count(const struct tickline_iteration_log *log) { return 0; }
TICKLINE_API enum tickline_status tickline_iteration_log_time_s(const struct tickline_iteration_log *log, size_t index, double *time_s) { if (time_s) { *time_s = 0; } return TICKLINE_OK; }
TICKLINE_API enum tickline_status tickline_iteration_log_value(const struct tickline_iteration_log *log, const char *name, size_t index, double *value) { if (value) { *value = 0; } return TICKLINE_OK; }
TICKLINE_API const char *tickline_iteration_log_json(struct tickline_iteration_log *log) { return ""; }
TICKLINE_API enum tickline_status tickline_launch_timer_create(const struct tickline_stream *stream, uint32_t mode, size_t planned, struct tickline_launch_timer **timer) { if (timer) { *timer = 0; } return TICKLINE_OK; }
TICKLINE_API void tickline_launch_timer_destroy(struct tickline_launch_timer *timer) { }
TICKLINE_API enum tickline_status tickline_launch_timer_set_work(struct tickline_launch_timer *timer, double flops, uint64_t bytes) { return TICKLINE_OK; }
TICKLINE_API enum tickline_status tickline_launch_timer_tic(struct tickline_launch_timer *timer) { return TICKLINE_OK; }
TICKLINE_API enum tickline_status tickline_launch_timer_toc(struct tickline_launch_timer *timer) { return TICKLINE_OK; }
TICKLINE_API void tickline_launch_timer_cancel(struct tickline_launch_timer *timer) { }
TICKLINE_API enum tickline_status tickline_launch_timer_finish(struct tickline_launch_timer *timer, struct tickline_launch_report **report) { if (report) { *report = 0; } return TICKLINE_OK; }
TICKLINE_API void tickline_launch_report_destroy(struct tickline_launch_report *report) { }
TICKLINE_API size_t tickline_launch_report_count(const struct tickline_launch_report *report) { return 0; }
TICKLINE_API enum tickline_status tickline_launch_report_launch(const struct tickline_launch_report *report, size_t index, struct tickline_launch *launch) { return TICKLINE_OK; }
TICKLINE_API enum tickline_status tickline_launch_report_mean(const struct tickline_launch_report *report, struct tickline_launch *mean) { return TICKLINE_OK; }
TICKLINE_API enum tickline_status tickline_launch_report_stddev(const struct tickline_launch_report *report, struct tickline_launch *stddev) { return TICKLINE_OK; }
TICKLINE_API double tickline_launch_report_final_wait_s(const struct tickline_launch_report *report) { return 0; }
TICKLINE_API double tickline_launch_report_flops_per_s(const struct tickline_launch_report *report) { return 0; }
TICKLINE_API double tickline_launch_report_bytes_per_s(const struct tickline_launch_report *report) { return 0; }
TICKLINE_API const char *tickline_launch_report_table(const struct tickline_launch_report *report) { return ""; }
TICKLINE_API void tickline_measurement_destroy(struct tickline_measurement *measurement) { }
TICKLINE_API enum tickline_status tickline_measurement_figures(const struct tickline_measurement *measurement, struct tickline_figures *figures) { return TICKLINE_OK; }
TICKLINE_API size_t tickline_measurement_range_count(const struct tickline_measurement *measurement) { return 0; }
TICKLINE_API enum tickline_status tickline_measurement_range(const struct tickline_measurement *measurement, size_t index, struct tickline_range_time *range) { return TICKLINE_OK; }
TICKLINE_API const char *tickline_measurement_table(const struct tickline_measurement *measurement, bool nested) { return ""; }
TICKLINE_API const char *tickline_measurement_json(const struct tickline_measurement *measurement) { return ""; }
TICKLINE_API const char *tickline_launch_report_miopen_lines(const struct tickline_launch_report *report) { return ""; }
TICKLINE_API enum tickline_status tickline_launch_report_miopen_conv_lines(struct tickline_launch_report *report, const struct tickline_convolution *convolution, const char **lines) { if (lines) { *lines = ""; } return TICKLINE_OK; }
TICKLINE_API enum tickline_status tickline_operator_profiler_start(const char *folder, const struct tickline_recording_options *options, struct tickline_operator_profiler **profiler) { if (profiler) { *profiler = 0; } return TICKLINE_OK; }
TICKLINE_API void tickline_operator_profiler_set_enabled(const struct tickline_operator_profiler *profiler, bool enabled) { }
TICKLINE_API void tickline_operator_profiler_step(const struct tickline_operator_profiler *profiler, uint64_t number, bool enabled) { }
TICKLINE_API tickline_range tickline_operator_profiler_begin(const struct tickline_operator_profiler *profiler, const char *full_name, uint64_t worker) { return 0; }
TICKLINE_API tickline_async_range tickline_operator_profiler_begin_async(const struct tickline_operator_profiler *profiler, const char *full_name, uint64_t worker) { return 0; }
TICKLINE_API enum tickline_status tickline_operator_profiler_stop(struct tickline_operator_profiler *profiler) { return TICKLINE_OK; }
TICKLINE_API const tickline_domain *tickline_domain_named(const char *name) { return 0; }
TICKLINE_API tickline_site tickline_site_named(const tickline_domain *domain, const char *name) { return 0; }
TICKLINE_API tickline_site tickline_site_sized(const tickline_domain *domain, const char *name, size_t length) { return 0; }
TICKLINE_API tickline_site tickline_site_at(const tickline_domain *domain, const char *name, const char *file, uint32_t line) { return 0; }
TICKLINE_API tickline_range tickline_begin(tickline_site site) { return 0; }
TICKLINE_API tickline_range tickline_begin_with(tickline_site site, const struct tickline_arg *args, size_t count) { return 0; }
TICKLINE_API tickline_range tickline_begin_with_label(tickline_site site, const char *label, size_t length) { return 0; }
TICKLINE_API tickline_range tickline_begin_named(const tickline_domain *domain, const char *name) { return 0; }
TICKLINE_API void tickline_add_args(tickline_range range, const struct tickline_arg *args, size_t count) { }
TICKLINE_API void tickline_end(tickline_range range) { }
TICKLINE_API void tickline_push(const tickline_domain *domain, const char *name) { }
TICKLINE_API void tickline_pop(const tickline_domain *domain) { }
TICKLINE_API tickline_async_range tickline_async_begin(tickline_site site, const struct tickline_arg *args, size_t count) { return 0; }
TICKLINE_API void tickline_async_end(tickline_async_range range) { }
TICKLINE_API enum tickline_status tickline_recording_start(const char *folder, const struct tickline_recording_options *options, struct tickline_recording **recording) { if (recording) { *recording = 0; } return TICKLINE_OK; }
TICKLINE_API const char *tickline_recording_folder(const struct tickline_recording *recording) { return ""; }
TICKLINE_API enum tickline_status tickline_recording_flush(const struct tickline_recording *recording) { return TICKLINE_OK; }
TICKLINE_API enum tickline_status tickline_recording_finish(struct tickline_recording *recording) { return TICKLINE_OK; }
TICKLINE_API const char *tickline_last_error(void) { return ""; }
TICKLINE_API const char *tickline_version(void) { return ""; }
TICKLINE_API enum tickline_status tickline_stopwatch_create(struct tickline_stopwatch **watch) { if (watch) { *watch = 0; } return TICKLINE_OK; }
TICKLINE_API void tickline_stopwatch_destroy(struct tickline_stopwatch *watch) { }
TICKLINE_API enum tickline_status tickline_stopwatch_start(struct tickline_stopwatch *watch) { return TICKLINE_OK; }
TICKLINE_API enum tickline_status tickline_stopwatch_pause(struct tickline_stopwatch *watch) { return TICKLINE_OK; }
TICKLINE_API enum tickline_status tickline_stopwatch_resume(struct tickline_stopwatch *watch) { return TICKLINE_OK; }
TICKLINE_API enum tickline_status tickline_stopwatch_stop(struct tickline_stopwatch *watch, double *elapsed_s) { if (elapsed_s) { *elapsed_s = 0; } return TICKLINE_OK; }
TICKLINE_API enum tickline_status tickline_stopwatch_lap(struct tickline_stopwatch *watch, double *lap_s) { if (lap_s) { *lap_s = 0; } return TICKLINE_OK; }
TICKLINE_API double tickline_stopwatch_elapsed_s(const struct tickline_stopwatch *watch) { return 0; }
TICKLINE_API bool tickline_stopwatch_is_running(const struct tickline_stopwatch *watch) { return 0; }
TICKLINE_API enum tickline_status tickline_stream_open(uint32_t api, void *handle, int32_t device, struct tickline_stream **stream) { if (stream) { *stream = 0; } return TICKLINE_OK; }
TICKLINE_API void tickline_stream_close(struct tickline_stream *stream) { }
TICKLINE_API enum tickline_status tickline_stream_synchronize(const struct tickline_stream *stream) { return TICKLINE_OK; }
TICKLINE_API struct tickline_device_range *tickline_device_begin(const struct tickline_stream *stream, const char *name) { return 0; }
TICKLINE_API void tickline_device_end(struct tickline_device_range *range) { }
TICKLINE_API enum tickline_status tickline_timer_create(struct tickline_timer **timer) { if (timer) { *timer = 0; } return TICKLINE_OK; }
TICKLINE_API enum tickline_status tickline_timer_create_synchronized(tickline_action_function synchronize, void *data, struct tickline_timer **timer) { if (timer) { *timer = 0; } return TICKLINE_OK; }
TICKLINE_API enum tickline_status tickline_timer_create_device_events(const struct tickline_stream *stream, struct tickline_timer **timer) { if (timer) { *timer = 0; } return TICKLINE_OK; }
TICKLINE_API enum tickline_status tickline_timer_create_custom(tickline_action_function tic, tickline_toc_function toc, void *data, struct tickline_timer **timer) { if (timer) { *timer = 0; } return TICKLINE_OK; }
TICKLINE_API void tickline_timer_destroy(struct tickline_timer *timer) { }
TICKLINE_API enum tickline_status tickline_timer_reduce_with(struct tickline_timer *timer, tickline_reduce_function slowest, void *data) { return TICKLINE_OK; }
TICKLINE_API enum tickline_status tickline_timer_tic(struct tickline_timer *timer) { return TICKLINE_OK; }
TICKLINE_API enum tickline_status tickline_timer_toc(struct tickline_timer *timer, uint64_t repetitions, double *time_s) { if (time_s) { *time_s = 0; } return TICKLINE_OK; }
TICKLINE_API enum tickline_status tickline_timer_flush_cache(struct tickline_timer *timer, bool *flushed) { if (flushed) { *flushed = 0; } return TICKLINE_OK; }
TICKLINE_API enum tickline_status tickline_timer_hold(struct tickline_timer *timer, double limit_s, bool *held) { if (held) { *held = 0; } return TICKLINE_OK; }
TICKLINE_API bool tickline_timer_hold_expired(const struct tickline_timer *timer) { return 0; }
TICKLINE_API void tickline_timer_cancel(struct tickline_timer *timer) { }
TICKLINE_API void tickline_timer_clear(struct tickline_timer *timer) { }
TICKLINE_API uint64_t tickline_timer_count(const struct tickline_timer *timer) { return 0; }
TICKLINE_API double tickline_timer_total_s(const struct tickline_timer *timer) { return 0; }
TICKLINE_API enum tickline_status tickline_timer_latest_s(const struct tickline_timer *timer, double *time_s) { if (time_s) { *time_s = 0; } return TICKLINE_OK; }
TICKLINE_API enum tickline_status tickline_timer_mean_s(const struct tickline_timer *timer, double *time_s) { if (time_s) { *time_s = 0; } return TICKLINE_OK; }
TICKLINE_API enum tickline_status tickline_timer_median_s(const struct tickline_timer *timer, double *time_s) { if (time_s) { *time_s = 0; } return TICKLINE_OK; }
TICKLINE_API enum tickline_status tickline_timer_min_s(const struct tickline_timer *timer, double *time_s) { if (time_s) { *time_s = 0; } return TICKLINE_OK; }
TICKLINE_API enum tickline_status tickline_timer_max_s(const struct tickline_timer *timer, double *time_s) { if (time_s) { *time_s = 0; } return TICKLINE_OK; }
TICKLINE_API size_t tickline_timer_sample_count(const struct tickline_timer *timer) { return 0; }
TICKLINE_API enum tickline_status tickline_timer_sample(const struct tickline_timer *timer, size_t index, struct tickline_sample *sample) { return TICKLINE_OK; }
#ifdef _MSC_VER
#pragma warning(pop)
#else
#pragma GCC diagnostic pop
#endif
#endif

#ifdef __cplusplus
#define TICKLINE_PRIVATE_CAST(type, value) static_cast<type>(value)
#else
#define TICKLINE_PRIVATE_CAST(type, value) ((type)(value))
#endif

// Gives the end of the digits.
static inline char *tickline_private_write_number(char *text, unsigned long long number) {
  char *end = text + 1;
  for (unsigned long long power = 1; power <= number / 10; power *= 10) ++end;
  // Each division waits for the one before, so it gives two digits.
  for (char *digit = end; digit != text; number /= 100) {
    *--digit = "0123456789"[number % 100 % 10];
    if (digit != text) *--digit = "0123456789"[number % 100 / 10];
  }
  return end;
}

// vsnprintf alone costs three ranges, so this does the usual formats: %s, %d and %u, with l or ll, and %zu.
// It gives the end of the text. That is `limit` for any other format, or if the text gets that far. A number
// must still fit behind the limit.
static inline char *tickline_private_format_plainly(char *text, char *limit, const char *format, va_list values) {
  for (; *format && text < limit; ++format) {
    int longs = 0;
    if (*format != '%') {
      *text++ = *format;
      continue;
    }
    while (*++format == 'l' && longs < 2) ++longs;
    if (*format == 'd') {
      const long long number =
          longs == 0 ? va_arg(values, int) : longs == 1 ? va_arg(values, long) : va_arg(values, long long);
      const unsigned long long bits = TICKLINE_PRIVATE_CAST(unsigned long long, number);
      if (number < 0) *text++ = '-';
      text = tickline_private_write_number(text, number < 0 ? 0 - bits : bits);
    } else if (*format == 'u') {
      text = tickline_private_write_number(text, longs == 0   ? va_arg(values, unsigned)
                                                 : longs == 1 ? va_arg(values, unsigned long)
                                                              : va_arg(values, unsigned long long));
    } else if (longs == 0 && format[0] == 'z' && format[1] == 'u') {
      ++format;
      text = tickline_private_write_number(text, va_arg(values, size_t));
    } else if (longs == 0 && *format == 's') {
      const char *more = va_arg(values, const char *);
      while (more && *more && text < limit) *text++ = *more++;
      if (!more) return limit;
    } else {
      return limit;
    }
  }
  return text < limit ? text : limit;
}

// The site of the template has been looked up, and the formatted text becomes the label. The two lists have
// the same values, since a `va_copy` here would wait for the stores of `va_start`.
TICKLINE_PRIVATE_FORMAT(2, 0) static inline tickline_range tickline_private_begin_labelled(
    tickline_site site, const char *format, va_list values, va_list again) {
  // Longer than the library keeps, so that it sees and counts a cut.
  char text[4100];
  char *const limit = text + 256;
  const char *end;
  if (!format) return tickline_begin(site);
  end = tickline_private_format_plainly(text, limit, format, values);
  if (end == limit) {
    const int saved_errno = errno;
    const int length = vsnprintf(text, sizeof text, format, again);
    errno = saved_errno;
    if (length < 0) return tickline_begin(site);
    end = text;
    while (*end) ++end;
  }
  return tickline_begin_with_label(site, text, TICKLINE_PRIVATE_CAST(size_t, end - text));
}

#define TICKLINE_PRIVATE_BEGIN_LABELLED(range, site, format)                \
  do {                                                                      \
    va_list values, again;                                                  \
    va_start(values, format);                                               \
    va_start(again, format);                                                \
    (range) = tickline_private_begin_labelled(site, format, values, again); \
    va_end(again);                                                          \
    va_end(values);                                                         \
  } while (0)

// As `tickline_begin_named`, with a name as for printf. All ranges of one template share a row, and the
// formatted text is each one's label. It is formatted only while someone listens.
TICKLINE_PRIVATE_FORMAT(2, 3) static inline tickline_range tickline_begin_formatted(
    const struct tickline_domain *domain, const char *format, ...) {
  tickline_range range = 0;
  if (tickline_is_listening()) {
    TICKLINE_PRIVATE_BEGIN_LABELLED(range, tickline_site_named(domain, format), format);
  }
  return range;
}

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* TICKLINE_H */
