// How a call went, and the owner of an object of the C API. Include tickline.hpp rather than this.
#ifndef TICKLINE_STATUS_HPP
#define TICKLINE_STATUS_HPP

#include <cstddef>
#include <limits>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "../tickline.h"

#if __has_cpp_attribute(nodiscard) >= 201907L
#define TICKLINE_PRIVATE_NAMED [[nodiscard]]
#else
#define TICKLINE_PRIVATE_NAMED
#endif

// Each setting has a namespace of its own, so that files built with both can be linked together.
#ifdef TICKLINE_DISABLE
#define TICKLINE_PRIVATE_NAMESPACE disabled
#else
#define TICKLINE_PRIVATE_NAMESPACE enabled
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
  Status(tickline_status code, std::string message) : code_{code}, message_{std::move(message)} {}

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

namespace detail {

inline constexpr double no_seconds = std::numeric_limits<double>::quiet_NaN();

/// A struct of the C API that is zero but for its size.
template <typename Struct>
Struct sized() {
  Struct value{};
  value.size = sizeof value;
  return value;
}

struct Deleter {
  void operator()(tickline_recording* object) const { tickline_recording_finish(object); }
  void operator()(tickline_operator_profiler* object) const { tickline_operator_profiler_stop(object); }
  void operator()(tickline_stopwatch* object) const { tickline_stopwatch_destroy(object); }
  void operator()(tickline_stream* object) const { tickline_stream_close(object); }
  void operator()(tickline_device_range* object) const { tickline_device_end(object); }
  void operator()(tickline_timer* object) const { tickline_timer_destroy(object); }
  void operator()(tickline_launch_report* object) const { tickline_launch_report_destroy(object); }
  void operator()(tickline_launch_timer* object) const { tickline_launch_timer_destroy(object); }
  void operator()(tickline_measurement* object) const { tickline_measurement_destroy(object); }
  void operator()(tickline_iteration_log* object) const { tickline_iteration_log_destroy(object); }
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

  void explain(Status status) { status_ = std::move(status); }
  Object* release() { return object_.release(); }

 private:
  std::unique_ptr<Object, Deleter> object_;
  Status status_;
};

}  // namespace detail

}  // namespace TICKLINE_PRIVATE_NAMESPACE
}  // namespace tickline

#endif  // TICKLINE_STATUS_HPP
