// The part of libamdhip64 that the timers use. AMD's header checks each function's type.
#define __HIP_PLATFORM_AMD__  // NOLINT(bugprone-reserved-identifier)
#include <hip/hip_runtime_api.h>

using Status = hipError_t;
constexpr Status kSuccess = hipSuccess, kNotReady = hipErrorNotReady, kInvalidHandle = hipErrorInvalidHandle;
constexpr int kGlobalCapture = hipStreamCaptureModeGlobal, kRelaxedCapture = hipStreamCaptureModeRelaxed;
constexpr int kNoCurrentDevice = 0;

static thread_local Status last_error = kSuccess;
// As before HIP 7, success overwrites it too.
static Status remember(Status status) { return last_error = status; }

#include "device.hpp"

static_assert(hipErrorNoDevice == 100 && hipErrorInvalidDevice == 101);
static_assert(hipErrorStreamCaptureUnsupported == 900 && hipErrorStreamCaptureWrongThread == 908);

hipError_t hipGetLastError() { return std::exchange(last_error, kSuccess); }

hipError_t hipPeekAtLastError() { return last_error; }
hipError_t hipRuntimeGetVersion(int* version) { SERVE(*version = HIP_VERSION; return kSuccess); }

// A launch of the program's that is refused.
extern "C" void fake_refuse_launch() { last_error = hipErrorInvalidConfiguration; }

const char* hipGetErrorName(hipError_t error) {
  return error == hipErrorNoDevice        ? "hipErrorNoDevice"
         : error == hipErrorLaunchFailure ? "hipErrorLaunchFailure"
                                          : "hipErrorUnknown";
}

hipError_t hipGetDeviceCount(int* count) { SERVE(*count = kDevices; return kSuccess); }
hipError_t hipGetDevice(int* device) { SERVE(*device = current_device; return kSuccess); }

hipError_t hipSetDevice(int device) {
  SERVE(if (device >= kDevices) return hipErrorInvalidDevice; current_device = device; return kSuccess);
}

int hipGetStreamDeviceId(hipStream_t stream) {
  Lock lock(world().mutex);
  return stream_of(stream) ? stream_of(stream)->device : -1;
}

hipError_t hipDeviceGetName(char* name, int length, hipDevice_t device) {
  SERVE(return name_device(name, length, device));
}

// Like the version of the header, it knows no flag that skips the system fence.
hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned flags) {
  SERVE(return flags == hipEventDefault ? create_event(reinterpret_cast<void**>(event))
                                        : hipErrorInvalidValue);
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) { SERVE(return record_event(event, stream)); }
hipError_t hipEventQuery(hipEvent_t event) { SERVE(return query_event(event)); }
hipError_t hipEventSynchronize(hipEvent_t event) { SERVE(return wait_for_event(lock, event)); }
hipError_t hipEventDestroy(hipEvent_t event) { SERVE(return destroy_event(event)); }
hipError_t hipStreamSynchronize(hipStream_t stream) { SERVE(return wait_for_stream(lock, stream)); }

hipError_t hipEventElapsedTime(float* ms, hipEvent_t start, hipEvent_t end) {
  SERVE(return elapsed(ms, start, end));
}

hipError_t hipStreamIsCapturing(hipStream_t stream, hipStreamCaptureStatus* status) {
  SERVE(*status = stream_of(stream)->capturing ? hipStreamCaptureStatusActive : hipStreamCaptureStatusNone;
        return kSuccess);
}

hipError_t hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode* mode) {
  SERVE(*mode = static_cast<hipStreamCaptureMode>(std::exchange(capture_mode, *mode)); return kSuccess);
}

hipError_t hipStreamAddCallback(hipStream_t stream, hipStreamCallback_t callback, void* data,
                                unsigned flags) {
  SERVE(return flags ? kInvalidHandle : add_callback(stream, [=] { callback(stream, kSuccess, data); }));
}

hipError_t hipMalloc(void** address, size_t bytes) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): nothing reads through it.
  SERVE(*address = reinterpret_cast<void*>(allocate(bytes)); return kSuccess);
}

hipError_t hipFree(void* address) {
  SERVE(world().buffers.erase(reinterpret_cast<uintptr_t>(address)); return kSuccess);
}

hipError_t hipMemsetD8Async(hipDeviceptr_t address, unsigned char, size_t bytes, hipStream_t stream) {
  SERVE(return fill(reinterpret_cast<uintptr_t>(address), bytes, stream));
}
