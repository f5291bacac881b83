// Tickline for C++17, on top of tickline.h. No call throws: one that can fail returns a Status.
// With TICKLINE_DISABLE defined, every call does nothing, and the library is not needed.
#ifndef TICKLINE_HPP
#define TICKLINE_HPP

#include <atomic>
#include <cerrno>
#include <cstdarg>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <initializer_list>
#include <limits>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "tickline.h"

/// Begins a range that lasts to the end of the scope: TICKLINE_RANGE("solve") or TICKLINE_RANGE("step %d",
/// i). The name is a constant, and is looked up once. Its arguments are evaluated only while someone listens.
#define TICKLINE_RANGE(...) TICKLINE_RANGE_IN(::tickline::Domain{}, __VA_ARGS__)

/// As TICKLINE_RANGE, in a domain that is the same each time the line runs.
#if defined(__clang__) && __clang_major__ >= 22
// Under -Wpedantic it objects to __COUNTER__.
#define TICKLINE_RANGE_IN(domain, ...)                                                      \
  _Pragma("clang diagnostic push") _Pragma("clang diagnostic ignored \"-Wc2y-extensions\"") \
      TICKLINE_PRIVATE_RANGE(__COUNTER__, domain, __VA_ARGS__) _Pragma("clang diagnostic pop")
#else
#define TICKLINE_RANGE_IN(domain, ...) TICKLINE_PRIVATE_RANGE(__COUNTER__, domain, __VA_ARGS__)
#endif

#define TICKLINE_PRIVATE_JOIN(first, second) first##second
#define TICKLINE_PRIVATE_FIRST(first, ...) first
#define TICKLINE_PRIVATE_PRINTF(position) __attribute__((format(printf, position, (position) + 1)))

#if __has_cpp_attribute(nodiscard) >= 201907L
#define TICKLINE_PRIVATE_NAMED [[nodiscard]]
#else
#define TICKLINE_PRIVATE_NAMED
#endif

// Each setting has a namespace of its own, so that files built with both can be linked together.
#ifdef TICKLINE_DISABLE
#define TICKLINE_PRIVATE_NAMESPACE disabled
#define TICKLINE_PRIVATE_RANGE(id, domain, ...) \
  static_cast<void>(false && (static_cast<void>(::tickline::Range{domain, __VA_ARGS__}), true))
#else
#define TICKLINE_PRIVATE_NAMESPACE enabled
#define TICKLINE_PRIVATE_RANGE(id, domain, ...)                                                              \
  static constexpr ::tickline::detail::Place TICKLINE_PRIVATE_JOIN(tickline_place_, id){                     \
      TICKLINE_PRIVATE_FIRST(__VA_ARGS__, 0), __FILE__, __LINE__};                                           \
  static ::tickline::detail::CallSite TICKLINE_PRIVATE_JOIN(tickline_site_,                                  \
                                                            id){TICKLINE_PRIVATE_JOIN(tickline_place_, id)}; \
  const ::tickline::Range TICKLINE_PRIVATE_JOIN(tickline_range_, id) {                                       \
    decltype(::tickline::detail::is_plain(__VA_ARGS__))::value || tickline_is_listening()                    \
        ? TICKLINE_PRIVATE_JOIN(tickline_site_, id).begin(domain, __VA_ARGS__)                               \
        : ::tickline::detail::Begun {}                                                                       \
  }
#endif

namespace tickline {
inline namespace TICKLINE_PRIVATE_NAMESPACE {

/// How a call went. It is true if the call worked.
class Status {
 public:
  Status() = default;
  /// Takes what a C function has just returned, and its message.
  explicit Status(tickline_status code) : code_{code} {
    if (code != TICKLINE_OK) message_ = tickline_last_error();
  }

  explicit operator bool() const { return code_ == TICKLINE_OK; }
  tickline_status code() const { return code_; }
  /// The cause, or nothing if the call worked.
  const char* message() const { return message_.c_str(); }

 private:
  tickline_status code_ = TICKLINE_OK;
  std::string message_;
};

/// A status, and the value that the call gave if it worked. Seconds from a call that failed are NaN.
template <typename Value>
class Result : public Status {
 public:
  Result(Status status, Value value) : Status{std::move(status)}, value_{value} {}

  const Value& operator*() const { return value_; }
  const Value* operator->() const { return &value_; }

 private:
  Value value_;
};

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

/// A group of ranges, such as one library's. Tables show it as the category.
class Domain {
 public:
  constexpr Domain() = default;
  explicit Domain(const char* name) noexcept : handle_{tickline_domain_named(name)} {}

  const tickline_domain* get() const { return handle_; }

 private:
  const tickline_domain* handle_ = nullptr;
};

/// A key with a number, a bool or a text. It borrows both, and is meant to be made in a call.
struct Arg : tickline_arg {
  template <typename Number, typename = std::enable_if_t<std::is_arithmetic_v<Number>>>
  Arg(const char* name, Number number) : tickline_arg{name, TICKLINE_ARG_INT, {}} {
    if constexpr (std::is_floating_point_v<Number>) {
      kind = TICKLINE_ARG_DOUBLE;
      value.real = static_cast<double>(number);
    } else if constexpr (std::is_signed_v<Number>) {
      value.integer = number;
    } else {
      kind = std::is_same_v<Number, bool> ? TICKLINE_ARG_BOOL : TICKLINE_ARG_UINT;
      value.natural = number;
    }
  }
  Arg(const char* name, const char* text) : tickline_arg{name, TICKLINE_ARG_TEXT, {}} { value.text = text; }
  Arg(const char* name, const std::string& text) : Arg{name, text.c_str()} {}
};
static_assert(sizeof(Arg) == sizeof(tickline_arg));

using Args = std::initializer_list<Arg>;

namespace detail {

inline constexpr double no_seconds = std::numeric_limits<double>::quiet_NaN();

struct Begun {
  std::uint64_t handle = 0;
};

struct Place {
  const char* name;
  const char* file;
  std::uint32_t line;
};

std::true_type is_plain(const char*);
template <typename... Values>
std::false_type is_plain(const char*, const Values&...);

/// The template has decided the site, and the formatted text becomes the label.
__attribute__((format(printf, 2, 0))) inline Begun begin_formatted(tickline_site site, const char* format,
                                                                   std::va_list values) {
  // Longer than the library keeps, so that it sees and counts a cut.
  char text[4100];
  const int saved_errno = errno;
  const bool is_formatted = format != nullptr && std::vsnprintf(text, sizeof text, format, values) >= 0;
  errno = saved_errno;
  const Arg label{"label", static_cast<const char*>(text)};
  return {tickline_begin_with(site, &label, is_formatted ? 1 : 0)};
}

/// It is initialised at compile time, so using it takes no guard and no lock.
class CallSite {
 public:
  explicit constexpr CallSite(const Place& place) : place_{&place} {}

  Begun begin(const Domain& domain, const char* /*name*/) { return {tickline_begin(site(domain))}; }

  // Being a template makes this the second choice for a name with no arguments.
  template <int = 0>
  TICKLINE_PRIVATE_PRINTF(3)
  Begun begin(const Domain& domain, const char* format, ...) {
    std::va_list values;
    va_start(values, format);
    const Begun begun = begin_formatted(site(domain), format, values);
    va_end(values);
    return begun;
  }

 private:
  tickline_site site(const Domain& domain) {
    const tickline_site known = site_.load(std::memory_order_acquire);
    return known != 0 ? known : look_up(domain);
  }

  __attribute__((cold, noinline)) tickline_site look_up(Domain domain) {
    const tickline_site made = tickline_site_at(domain.get(), place_->name, place_->file, place_->line);
    site_.store(made, std::memory_order_release);
    return made;
  }

  const Place* place_;
  std::atomic<tickline_site> site_{0};
};

inline tickline_site site(Domain domain, std::string_view name) {
  return tickline_site_sized(domain.get(), name.data(), name.size());
}

/// A struct of the C API that is zero but for its size.
template <typename Struct>
Struct sized() {
  Struct value{};
  value.size = sizeof value;
  return value;
}

struct Deleter {
  void operator()(tickline_recording* object) const { tickline_finish(object); }
  void operator()(tickline_operators* object) const { tickline_operators_stop(object); }
  void operator()(tickline_stopwatch* object) const { tickline_stopwatch_destroy(object); }
  void operator()(tickline_stream* object) const { tickline_stream_close(object); }
  void operator()(tickline_device_range* object) const { tickline_device_end(object); }
  void operator()(tickline_timer* object) const { tickline_timer_destroy(object); }
  void operator()(tickline_launch_report* object) const { tickline_launch_report_destroy(object); }
  void operator()(tickline_launch_timer* object) const { tickline_launch_timer_destroy(object); }
};

/// Owns an object of the C API, and remembers why it could not be made.
template <typename Object>
class Owner {
 public:
  /// How making it went.
  const Status& status() const { return status_; }
  explicit operator bool() const { return static_cast<bool>(status_); }
  Object* get() const { return object_.get(); }

 protected:
  /// Makes nothing if what it is made from has failed, as `so_far` says.
  template <typename Make, typename... Arguments>
  Owner(Status so_far, Make make, Arguments... arguments) : status_{std::move(so_far)} {
    Object* made = nullptr;
    if (status_) status_ = Status{make(arguments..., &made)};
    object_.reset(made);
  }

  /// An object that could not be made answers each call with the reason.
  template <typename Function, typename... Arguments>
  Status call(Function function, Arguments... arguments) const {
    return status_ ? Status{function(get(), arguments...)} : status_;
  }

  template <typename Function, typename... Arguments>
  Result<double> seconds(Function function, Arguments... arguments) const {
    double time_s = no_seconds;
    Status outcome = call(function, arguments..., &time_s);
    return {std::move(outcome), time_s};
  }

  template <typename Element, typename Count, typename Read>
  std::vector<Element> all(Count count, Read read) const {
    std::vector<Element> elements(count(get()), sized<Element>());
    for (std::size_t index = 0; index < elements.size(); ++index) read(get(), index, &elements[index]);
    return elements;
  }

  Object* release() { return object_.release(); }

 private:
  std::unique_ptr<Object, Deleter> object_;
  Status status_;
};

/// Runs the program's own function for the library, into which nothing may unwind.
template <typename Function, typename... Arguments>
int call_back(Function&& function, Arguments&... arguments) noexcept {
  using Returned = decltype(function(arguments...));
  static_assert(!std::is_same_v<Returned, bool>, "return nothing, or a code that is zero if it worked");
#if __cpp_exceptions
  try {
#endif
    if constexpr (std::is_void_v<Returned>) {
      return function(arguments...), 0;
    } else {
      return static_cast<int>(function(arguments...));
    }
#if __cpp_exceptions
  } catch (...) {
    return -1;
  }
#endif
}

}  // namespace detail

/// A range that ends with its scope, also by unwinding. It stays on its thread, and cannot be moved.
class Range {
 public:
  /// The name is taken literally, and is looked up by its content.
  TICKLINE_PRIVATE_NAMED explicit Range(const char* name) : Range{Domain{}, name} {}
  TICKLINE_PRIVATE_NAMED explicit Range(std::string_view name) : Range{Domain{}, name} {}
  TICKLINE_PRIVATE_NAMED Range(Domain domain, const char* name)
      : handle_{tickline_begin_named(domain.get(), name)} {}
  TICKLINE_PRIVATE_NAMED Range(Domain domain, std::string_view name)
      : handle_{tickline_is_listening() ? tickline_begin(detail::site(domain, name)) : 0} {}

  /// As printf. All ranges of one template share a row, and the formatted text is each one's label.
  template <int = 0>
  TICKLINE_PRIVATE_NAMED TICKLINE_PRIVATE_PRINTF(2) explicit Range(const char* format, ...) {
    std::va_list values;
    va_start(values, format);
    begin(Domain{}, format, values);
    va_end(values);
  }
  template <int = 0>
  TICKLINE_PRIVATE_NAMED TICKLINE_PRIVATE_PRINTF(3) Range(Domain domain, const char* format, ...) {
    std::va_list values;
    va_start(values, format);
    begin(domain, format, values);
    va_end(values);
  }

  explicit Range(detail::Begun begun) : handle_{begun.handle} {}
  Range(const Range&) = delete;
  Range& operator=(const Range&) = delete;
  static void* operator new(std::size_t) = delete;
  static void* operator new[](std::size_t) = delete;
  ~Range() { end(); }

  /// Attaches an argument, at any time before the range ends.
  template <typename Value>
  void arg(const char* key, const Value& value) const {
    const Arg one{key, value};
    if (handle_ != 0) tickline_describe(handle_, &one, 1);
  }

  /// Ends the range now.
  void end() {
    if (handle_ != 0) tickline_end(std::exchange(handle_, 0));
  }

 private:
  __attribute__((format(printf, 3, 0))) void begin(Domain domain, const char* format, std::va_list values) {
    if (!tickline_is_listening()) return;
    handle_ = detail::begin_formatted(tickline_site_named(domain.get(), format), format, values).handle;
  }

  tickline_range handle_ = 0;
};

/// A range that may be moved, and may end on any thread. It is nobody's parent.
class AsyncRange {
 public:
  AsyncRange() = default;
  TICKLINE_PRIVATE_NAMED explicit AsyncRange(std::string_view name, Args args = {})
      : AsyncRange{Domain{}, name, args} {}
  TICKLINE_PRIVATE_NAMED AsyncRange(Domain domain, std::string_view name, Args args = {})
      : handle_{tickline_is_listening()
                    ? tickline_async_begin(detail::site(domain, name), args.begin(), args.size())
                    : 0} {}

  explicit AsyncRange(detail::Begun begun) : handle_{begun.handle} {}
  AsyncRange(AsyncRange&& other) noexcept : handle_{std::exchange(other.handle_, 0)} {}
  AsyncRange& operator=(AsyncRange other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~AsyncRange() { end(); }

  /// Ends the range now.
  void end() {
    if (handle_ != 0) tickline_async_end(std::exchange(handle_, 0));
  }

 private:
  tickline_async_range handle_ = 0;
};

/// Begins a range that lasts until this thread's matching pop in the same domain.
inline void push(Domain domain, const char* name) { tickline_push(domain.get(), name); }
inline void push(const char* name) { push(Domain{}, name); }
/// A surplus pop is counted, and changes nothing.
inline void pop(Domain domain = {}) { tickline_pop(domain.get()); }

/// Records an instant: mark("restart", {{"residual", 0.5}}).
inline void mark(Domain domain, std::string_view name, Args args = {}) {
  if (tickline_is_listening()) tickline_mark(detail::site(domain, name), args.begin(), args.size());
}
inline void mark(std::string_view name, Args args = {}) { mark(Domain{}, name, args); }

/// Records the value that a counter has from now on.
inline void counter(Domain domain, std::string_view name, double value) {
  if (tickline_is_listening()) tickline_counter(detail::site(domain, name), value);
}
inline void counter(std::string_view name, double value) { counter(Domain{}, name, value); }

// As the C functions of the same names.
inline void step(std::uint64_t number) { tickline_step(number); }
inline void next_step() { tickline_next_step(); }
inline void pause() { tickline_pause(); }
inline void resume() { tickline_resume(); }
inline bool is_recording() { return tickline_is_recording(); }
inline void set_thread_name(const std::string& name) { tickline_set_thread_name(name.c_str()); }

/// Settings for a recording. A field left at zero comes from the environment or is the default.
struct Options : tickline_options {
  Options() : tickline_options{detail::sized<tickline_options>()} {}
};

/// Records this process until it is finished or destroyed. Under `tickline record` it joins that recording.
class Recording : public detail::Owner<tickline_recording> {
 public:
  /// The folder must be new or empty. `status` says whether recording began.
  TICKLINE_PRIVATE_NAMED explicit Recording(const std::string& folder, const Options& options = {})
      : Owner{{}, tickline_start, folder.c_str(), &options} {}

  const char* folder() const { return tickline_folder(get()); }
  Status flush() { return call(tickline_flush); }
  /// An error means that recording never began, or that events could not be written.
  Status finish() { return status() ? Status{tickline_finish(release())} : status(); }
};

/// Records a framework's operators by their full names. Any number of threads may share it.
class OperatorProfiler : public detail::Owner<tickline_operators> {
 public:
  /// Starts a recording, with operators switched on.
  TICKLINE_PRIVATE_NAMED explicit OperatorProfiler(const std::string& folder, const Options& options = {})
      : Owner{{}, tickline_operators_start, folder.c_str(), &options} {}

  void set_enabled(bool on) const { tickline_operators_set_enabled(get(), on); }
  /// Begins step `number`, with operators on or off.
  void step(std::uint64_t number, bool on) const { tickline_operators_step(get(), number, on); }

  [[nodiscard]] Range begin(const char* full_name, std::uint64_t worker) const {
    return Range{detail::Begun{tickline_operators_begin(get(), full_name, worker)}};
  }
  /// For an operator that may end on another thread.
  [[nodiscard]] AsyncRange begin_async(const char* full_name, std::uint64_t worker) const {
    return AsyncRange{detail::Begun{tickline_operators_begin_async(get(), full_name, worker)}};
  }

  /// As Recording::finish. No thread may be using the profiler.
  Status stop() { return status() ? Status{tickline_operators_stop(release())} : status(); }
};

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

/// A stream or queue that the program owns. Timers that were made from this do not need it to stay.
class Stream : public detail::Owner<tickline_stream> {
 public:
  /// `device` matters only for a default stream.
  static Stream cuda(void* stream, int device = TICKLINE_CURRENT_DEVICE) {
    return {TICKLINE_CUDA, stream, device};
  }
  static Stream hip(void* stream, int device = TICKLINE_CURRENT_DEVICE) {
    return {TICKLINE_HIP, stream, device};
  }
  static Stream opencl(void* queue) { return {TICKLINE_OPENCL, queue, TICKLINE_CURRENT_DEVICE}; }

  [[nodiscard]] Status synchronize() const { return call(tickline_stream_synchronize); }

 private:
  Stream(std::uint32_t api, void* handle, int device)
      : Owner{{}, tickline_stream_open, api, handle, device} {}
};

/// A range on the device's track, around the work that is queued on `stream` until it ends. Neither end
/// waits. The stream's context must last until the recording has finished.
class DeviceRange {
 public:
  TICKLINE_PRIVATE_NAMED DeviceRange(const Stream& stream, const char* name)
      : range_{tickline_device_begin(stream.get(), name)} {}

  /// Ends the range now.
  void end() { range_.reset(); }

 private:
  std::unique_ptr<tickline_device_range, detail::Deleter> range_;
};

using Sample = tickline_sample;

/// Times intervals from tic to toc, and keeps them. Every figure but the total is for one repetition.
///
/// The program's own functions return nothing, or a code that is zero if they worked. If one fails or throws,
/// so does the tic or toc, with TICKLINE_CALLBACK_FAILED.
class Timer : public detail::Owner<tickline_timer> {
 public:
  /// On the host's clock.
  Timer() : Owner{{}, tickline_timer_create} {}
  /// On the device's clock, which a pair of events on `stream` reads.
  explicit Timer(const Stream& stream) : Owner{stream.status(), tickline_timer_create_events, stream.get()} {}

  /// On the host's clock, which is read after `synchronize()` at both ends.
  template <typename Function>
  static Timer synchronized(Function synchronize) {
    const auto wait = [](void* data) { return detail::call_back(*static_cast<Function*>(data)); };
    return Timer(std::make_shared<Function>(std::move(synchronize)), tickline_timer_create_synchronized,
                 +wait);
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

  [[nodiscard]] Status tic() { return call(tickline_timer_tic); }
  /// Ends an interval in which the work ran `repetitions` times, waits for it, and gives the time of one.
  [[nodiscard]] Result<double> toc(std::uint64_t repetitions = 1) {
    return seconds(tickline_timer_toc, repetitions);
  }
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
  const char* table() const { return tickline_launch_report_table(get()); }
  const char* miopen_lines() const { return tickline_launch_report_miopen_lines(get()); }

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

  /// They come just before and just after the launch.
  [[nodiscard]] Status tic() { return call(tickline_launch_timer_tic); }
  [[nodiscard]] Status toc() { return call(tickline_launch_timer_toc); }
  /// Waits for the launches that are left, and reports all of them. The timer starts afresh.
  [[nodiscard]] LaunchReport finish() { return {status(), get()}; }
};

}  // namespace TICKLINE_PRIVATE_NAMESPACE
}  // namespace tickline

#endif  // TICKLINE_HPP
