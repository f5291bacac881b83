// The clock and the timers. Include tickline.hpp rather than this.
#ifndef TICKLINE_TIMERS_HPP
#define TICKLINE_TIMERS_HPP

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "callbacks.hpp"
#include "device.hpp"
#include "status.hpp"

namespace tickline {
inline namespace TICKLINE_PRIVATE_NAMESPACE {

/// A reading of the clock.
class Timestamp {
 public:
  explicit Timestamp(std::uint64_t ticks) : ticks_{ticks} {}

  std::uint64_t ticks() const { return ticks_; }
  /// Zero if `earlier` is in fact later.
  double seconds_since(Timestamp earlier) const { return tickline_seconds_between(earlier.ticks_, ticks_); }
  double elapsed_s() const { return tickline_seconds_between(ticks_, tickline_now()); }
  /// By the wall clock as it is set now. Use it for labels only.
  std::int64_t unix_ns() const { return tickline_unix_ns(ticks_); }

 private:
  std::uint64_t ticks_;
};

inline Timestamp now() { return Timestamp{tickline_now()}; }

/// Measures the host's time, leaving out pauses. A call in the wrong state fails and changes nothing.
class Stopwatch : public detail::Owner<tickline_stopwatch> {
 public:
  /// With `false`, it never reads the clock: every call succeeds, and every time is zero.
  explicit Stopwatch(bool on = true)
      : Owner{{}, [on](auto made) { return on ? tickline_stopwatch_create(made) : TICKLINE_OK; }} {}

  /// Starts from zero.
  Status start() { return call(tickline_stopwatch_start); }
  Status pause() { return call(tickline_stopwatch_pause); }
  Status resume() { return call(tickline_stopwatch_resume); }
  /// Stops, also during a pause, and gives the seconds.
  Result<double> stop() { return seconds(tickline_stopwatch_stop); }
  /// Gives the seconds since the last lap, or since the start.
  Result<double> lap() { return seconds(tickline_stopwatch_lap); }
  double elapsed_s() const { return tickline_stopwatch_elapsed_s(get()); }
  bool is_running() const { return tickline_stopwatch_is_running(get()); }
};

using Sample = tickline_sample;

/// Times intervals from tic to toc, and keeps them. Every figure but the total is for one repetition.
///
/// The program's own functions return nothing, or a code that is zero if they worked. If one fails or throws,
/// so does the tic or toc, with TICKLINE_CALLBACK_FAILED and the code or the exception's text.
class Timer : public detail::Owner<tickline_timer> {
 public:
  /// On the host's clock.
  Timer() : Owner{{}, tickline_timer_create} {}
  /// On the device's clock, which a pair of events on `stream` reads.
  explicit Timer(const Stream& stream)
      : Owner{stream.status(), tickline_timer_create_device_events, stream.get()} {}

  /// On the host's clock, which is read after `synchronize()` at both ends.
  template <typename Function>
  static Timer synchronized(Function synchronize) {
    return Timer(std::make_shared<Function>(std::move(synchronize)), tickline_timer_create_synchronized,
                 detail::act<Function>);
  }

  /// Measures with `backend.tic()` and `backend.toc(double& time_s)`.
  template <typename Backend>
  static Timer with_backend(Backend backend) {
    const auto begin = [](void* data) {
      return detail::call_back([data] { return static_cast<Backend*>(data)->tic(); });
    };
    const auto end = [](void* data, double* time_s) {
      return detail::call_back([=] { return static_cast<Backend*>(data)->toc(*time_s); });
    };
    return Timer(std::make_shared<Backend>(std::move(backend)), tickline_timer_create_custom, +begin, +end);
  }

  /// Has each toc call `slowest(double& time_s, std::uint32_t& rank)`, which replaces this rank's time by the
  /// maximum over all ranks, and stores whose that is.
  template <typename Function>
  Status reduce_with(Function slowest) {
    const auto reduce = [](void* data, double* time_s, std::uint32_t* rank) {
      return detail::call_back(*static_cast<Function*>(data), *time_s, *rank);
    };
    reduction_ = std::make_shared<Function>(std::move(slowest));
    return call(tickline_timer_reduce_with, +reduce, reduction_.get());
  }

  /// Evicts the caches, before the hold and the tic. The value is whether this kind of timer can.
  [[nodiscard]] Result<bool> flush_cache() { return ask(tickline_timer_flush_cache); }
  /// Keeps the stream from starting later work until the toc, or at most for `limit_s`, so that the host's
  /// delay in launching stays out. The value is whether this kind of timer can.
  [[nodiscard]] Result<bool> hold(double limit_s) { return ask(tickline_timer_hold, limit_s); }
  /// Whether the latest hold ended before its toc.
  bool hold_expired() const { return tickline_timer_hold_expired(get()); }

  [[nodiscard]] Status tic() { return detail::with_thrown(call(tickline_timer_tic)); }
  /// Ends an interval in which the work ran `repetitions` times, waits for it, and gives the time of one.
  [[nodiscard]] Result<double> toc(std::uint64_t repetitions = 1) {
    const Result<double> time_s = seconds(tickline_timer_toc, repetitions);
    return {detail::with_thrown(time_s), *time_s};
  }
  /// Forgets the interval that is open, and ends a hold.
  void cancel() { tickline_timer_cancel(get()); }
  void clear() { tickline_timer_clear(get()); }

  std::uint64_t count() const { return tickline_timer_count(get()); }
  double total_s() const { return tickline_timer_total_s(get()); }
  Result<double> latest_s() const { return seconds(tickline_timer_latest_s); }
  Result<double> mean_s() const { return seconds(tickline_timer_mean_s); }
  Result<double> median_s() const { return seconds(tickline_timer_median_s); }
  Result<double> min_s() const { return seconds(tickline_timer_min_s); }
  Result<double> max_s() const { return seconds(tickline_timer_max_s); }
  /// Oldest first.
  std::vector<Sample> samples() const {
    return all<Sample>(tickline_timer_sample_count, tickline_timer_sample);
  }

 private:
  template <typename Make, typename... Functions>
  Timer(std::shared_ptr<void> backend, Make make, Functions... functions)
      : Owner{{}, make, functions..., backend.get()}, backend_{std::move(backend)} {}

  template <typename Function, typename... Arguments>
  Result<bool> ask(Function function, Arguments... arguments) {
    bool done = false;
    Status outcome = call(function, arguments..., &done);
    return {std::move(outcome), done};
  }

  std::shared_ptr<void> backend_;
  std::shared_ptr<void> reduction_;
};

/// When a LaunchTimer waits for the device. The numbers are those of MIOpen's `--wall`.
enum class LaunchMode : std::uint32_t {  // NOLINT(performance-enum-size): a wrong number must not wrap.
  off = TICKLINE_LAUNCH_OFF,
  wall_clock = TICKLINE_LAUNCH_WALL_CLOCK,
  wait_each = TICKLINE_LAUNCH_WAIT_EACH,
  wait_once = TICKLINE_LAUNCH_WAIT_ONCE,
};

using Launch = tickline_launch;
using Convolution = tickline_convolution;

/// What a LaunchTimer measured. Its texts last as long as it does.
class LaunchReport : public detail::Owner<tickline_launch_report> {
 public:
  std::vector<Launch> launches() const {
    return all<Launch>(tickline_launch_report_count, tickline_launch_report_launch);
  }
  /// Without the first launch, unless that is the only one.
  Result<Launch> mean() const { return statistic(tickline_launch_report_mean); }
  Result<Launch> stddev() const { return statistic(tickline_launch_report_stddev); }
  double final_wait_s() const { return tickline_launch_report_final_wait_s(get()); }
  /// The stated work over the mean time on the device, or NaN.
  double flops_per_s() const { return tickline_launch_report_flops_per_s(get()); }
  double bytes_per_s() const { return tickline_launch_report_bytes_per_s(get()); }
  const char* table() const { return tickline_launch_report_table(get()); }
  const char* miopen_lines() const { return tickline_launch_report_miopen_lines(get()); }
  /// They last until the next call of this. The convolution's `size` need not be set.
  Result<const char*> miopen_conv_lines(Convolution convolution) {
    const char* lines = "";
    convolution.size = sizeof convolution;
    Status outcome = call(tickline_launch_report_miopen_conv_lines, &convolution, &lines);
    return {std::move(outcome), lines};
  }

 private:
  friend class LaunchTimer;
  LaunchReport(const Status& so_far, tickline_launch_timer* timer)
      : Owner{so_far, tickline_launch_timer_finish, timer} {}

  template <typename Function>
  Result<Launch> statistic(Function function) const {
    auto launch = detail::sized<Launch>();
    Status outcome = call(function, &launch);
    if (!outcome) launch.enqueue_s = launch.queue_s = launch.device_s = launch.wait_s = detail::no_seconds;
    return {std::move(outcome), launch};
  }
};

/// Times each launch on the host and on the device.
class LaunchTimer : public detail::Owner<tickline_launch_timer> {
 public:
  /// Makes the events for `planned` launches now, and more if they are needed. Off, it needs no device.
  LaunchTimer(const Stream& stream, LaunchMode mode, std::size_t planned = 0)
      : Owner{mode == LaunchMode::off ? Status{} : stream.status(), tickline_launch_timer_create,
              stream.get(), static_cast<std::uint32_t>(mode), planned} {}

  /// The floating-point operations of one launch and the bytes that it moves. Zero states none.
  Status set_work(double flops, std::uint64_t bytes) {
    return call(tickline_launch_timer_set_work, flops, bytes);
  }

  /// They come just before and just after the launch.
  [[nodiscard]] Status tic() { return call(tickline_launch_timer_tic); }
  [[nodiscard]] Status toc() { return call(tickline_launch_timer_toc); }
  /// Forgets the tic that has had no toc.
  void cancel() { tickline_launch_timer_cancel(get()); }
  /// Waits for the launches that are left, and reports all of them. The timer starts afresh.
  [[nodiscard]] LaunchReport finish() { return {status(), get()}; }
};

}  // namespace TICKLINE_PRIVATE_NAMESPACE
}  // namespace tickline

#endif  // TICKLINE_TIMERS_HPP
