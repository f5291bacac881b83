// A solver's log. Include tickline.hpp rather than this.
#ifndef TICKLINE_ITERATION_LOG_HPP
#define TICKLINE_ITERATION_LOG_HPP

#include <cstddef>
#include <memory>
#include <type_traits>
#include <utility>

#include "callbacks.hpp"
#include "device.hpp"

namespace tickline {
inline namespace TICKLINE_PRIVATE_NAMESPACE {

/// The values of one iteration, while they are being computed.
class Iteration {
 public:
  void set(const char* name, double value) { tickline_iteration_set(values_, name, value); }

 private:
  friend class IterationLog;
  explicit Iteration(tickline_iteration* values) : values_{values} {}

  tickline_iteration* values_;
};

/// A time and named values for each iteration. Its time begins when it is made, and leaves out computing the
/// values. While a recording runs, each value is also a counter in it.
class IterationLog : public detail::Owner<tickline_iteration_log> {
 public:
  IterationLog() : Owner{{}, tickline_iteration_log_create, nullptr} {}
  /// It waits for `stream` before it takes a time.
  explicit IterationLog(const Stream& stream)
      : Owner{stream.status(), tickline_iteration_log_create, stream.get()} {}

  /// It calls `synchronize()` before it takes a time.
  template <typename Function>
  static IterationLog synchronized(Function synchronize) {
    return {std::make_shared<Function>(std::move(synchronize)), detail::act<Function>};
  }

  /// Ends an iteration: takes the time, and then calls `compute(Iteration&)` off the clock. If that throws,
  /// or returns a code other than zero, no iteration is added.
  template <typename Function>
  Status record(Function compute) {
    static_assert(detail::is_code<std::invoke_result_t<Function&, Iteration&>>,
                  "pass values to Iteration::set");
    const auto run = [](void* data, tickline_iteration* values) {
      Iteration iteration{values};
      return detail::call_back(*static_cast<Function*>(data), iteration);
    };
    return detail::with_thrown(call(tickline_iteration_log_record, +run, &compute));
  }

  std::size_t count() const { return tickline_iteration_log_count(get()); }
  /// When iteration `index` ended.
  Result<double> time_s(std::size_t index) const { return seconds(tickline_iteration_log_time_s, index); }
  Result<double> value(const char* name, std::size_t index) const {
    return seconds(tickline_iteration_log_value, name, index);
  }
  /// It lasts until the next call of this.
  const char* json() { return tickline_iteration_log_json(get()); }

 private:
  IterationLog(std::shared_ptr<void> synchronize, tickline_action_function function)
      : Owner{{}, tickline_iteration_log_create_synchronized, function, synchronize.get()},
        synchronize_{std::move(synchronize)} {}

  std::shared_ptr<void> synchronize_;
};

}  // namespace TICKLINE_PRIVATE_NAMESPACE
}  // namespace tickline

#endif  // TICKLINE_ITERATION_LOG_HPP
