// Streams and queues, and ranges on them. Include tickline.hpp rather than this.
#ifndef TICKLINE_DEVICE_HPP
#define TICKLINE_DEVICE_HPP

#include <cstdint>
#include <memory>

#include "status.hpp"

namespace tickline {
inline namespace TICKLINE_PRIVATE_NAMESPACE {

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

}  // namespace TICKLINE_PRIVATE_NAMESPACE
}  // namespace tickline

#endif  // TICKLINE_DEVICE_HPP
