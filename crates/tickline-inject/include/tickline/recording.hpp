// Recording from inside a program, and the operator profiler. Include tickline.hpp rather than this.
#ifndef TICKLINE_RECORDING_HPP
#define TICKLINE_RECORDING_HPP

#include <cstdint>
#include <string>

#include "ranges.hpp"
#include "status.hpp"

namespace tickline {
inline namespace TICKLINE_PRIVATE_NAMESPACE {

/// Settings for a recording. A field left at zero comes from the environment or is the default.
struct RecordingOptions : tickline_recording_options {
  RecordingOptions() : tickline_recording_options{detail::sized<tickline_recording_options>()} {}
};

/// Records this process until it is finished or destroyed. Under `tickline record` it joins that recording.
class Recording : public detail::Owner<tickline_recording> {
 public:
  /// The folder must be new or empty. `status` says whether recording began.
  TICKLINE_PRIVATE_NAMED explicit Recording(const std::string& folder, const RecordingOptions& options = {})
      : Owner{{}, tickline_recording_start, folder.c_str(), &options} {}

  const char* folder() const { return tickline_recording_folder(get()); }
  Status flush() { return call(tickline_recording_flush); }
  /// An error means that recording never began, or that events could not be written.
  Status finish() { return status() ? Status{tickline_recording_finish(release())} : status(); }
};

/// Records a framework's operators by their full names. Any number of threads may share it.
class OperatorProfiler : public detail::Owner<tickline_operator_profiler> {
 public:
  /// Starts a recording, with operators switched on.
  TICKLINE_PRIVATE_NAMED explicit OperatorProfiler(const std::string& folder,
                                                   const RecordingOptions& options = {})
      : Owner{{}, tickline_operator_profiler_start, folder.c_str(), &options} {}

  void set_enabled(bool on) const { tickline_operator_profiler_set_enabled(get(), on); }
  /// Begins step `number`, with operators on or off.
  void step(std::uint64_t number, bool on) const { tickline_operator_profiler_step(get(), number, on); }

  [[nodiscard]] Range begin(const char* full_name, std::uint64_t worker) const {
    return Range{detail::Begun{tickline_operator_profiler_begin(get(), full_name, worker)}};
  }
  /// For an operator that may end on another thread.
  [[nodiscard]] AsyncRange begin_async(const char* full_name, std::uint64_t worker) const {
    return AsyncRange{detail::Begun{tickline_operator_profiler_begin_async(get(), full_name, worker)}};
  }

  /// As Recording::finish. No thread may be using the profiler.
  Status stop() { return status() ? Status{tickline_operator_profiler_stop(release())} : status(); }
};

}  // namespace TICKLINE_PRIVATE_NAMESPACE
}  // namespace tickline

#endif  // TICKLINE_RECORDING_HPP
