// The part of libcuda that the timers use. cuda.h gives each function its exported name and checks its type.
#include <cuda.h>

using Status = CUresult;
constexpr Status kSuccess = CUDA_SUCCESS, kNotReady = CUDA_ERROR_NOT_READY;
constexpr Status kInvalidHandle = CUDA_ERROR_INVALID_HANDLE;
constexpr int kGlobalCapture = CU_STREAM_CAPTURE_MODE_GLOBAL,
              kRelaxedCapture = CU_STREAM_CAPTURE_MODE_RELAXED;
constexpr int kNoCurrentDevice = -1;
static Status remember(Status status) { return status; }

#include "device.hpp"

static_assert(CUDA_ERROR_STUB_LIBRARY == 34 && CUDA_ERROR_NO_DEVICE == 100 &&
              CUDA_ERROR_INVALID_DEVICE == 101);
static_assert(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED == 900 && CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD == 908);

// A context is its device's element of this array.
static int contexts[kDevices] = {0, 1};
static thread_local std::vector<int> pushed;

static Status context_of(int device, CUcontext* context) {
  *context = reinterpret_cast<CUcontext>(&contexts[device]);
  return kSuccess;
}

CUresult cuInit(unsigned flags) { SERVE(return flags == 0 ? kSuccess : CUDA_ERROR_INVALID_VALUE); }

CUresult cuGetErrorName(CUresult error, const char** name) {
  *name = error == CUDA_ERROR_NO_DEVICE       ? "CUDA_ERROR_NO_DEVICE"
          : error == CUDA_ERROR_LAUNCH_FAILED ? "CUDA_ERROR_LAUNCH_FAILED"
                                              : nullptr;
  return *name ? kSuccess : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext* context) {
  bool is_default = stream == nullptr || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
  SERVE(if (!stream_of(stream)) return is_default ? CUDA_ERROR_INVALID_CONTEXT : kInvalidHandle;
        return context_of(stream_of(stream)->device, context));
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  SERVE(if (device >= kDevices) return CUDA_ERROR_INVALID_DEVICE; world().retained++;
        return context_of(device, context));
}

CUresult cuDevicePrimaryCtxRelease(CUdevice) { SERVE(world().retained--; return kSuccess); }

CUresult cuCtxPushCurrent(CUcontext context) {
  SERVE(pushed.push_back(current_device); current_device = *reinterpret_cast<int*>(context); return kSuccess);
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  context_of(current_device, context);
  current_device = pushed.back();
  pushed.pop_back();
  return kSuccess;
}

CUresult cuCtxGetDevice(CUdevice* device) { SERVE(*device = current_device; return kSuccess); }

CUresult cuDeviceGetPCIBusId(char* id, int length, CUdevice device) {
  SERVE(std::snprintf(id, length, "0000:0%d:00.0", device); return kSuccess);
}

CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
  SERVE(return name_device(name, length, device));
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  SERVE(return flags == CU_EVENT_DEFAULT ? create_event(reinterpret_cast<void**>(event)) : kInvalidHandle);
}

CUresult cuEventRecord(CUevent event, CUstream stream) { SERVE(return record_event(event, stream)); }
CUresult cuEventQuery(CUevent event) { SERVE(return query_event(event)); }
CUresult cuEventSynchronize(CUevent event) { SERVE(return wait_for_event(lock, event)); }
CUresult cuEventElapsedTime(float* ms, CUevent start, CUevent end) { SERVE(return elapsed(ms, start, end)); }
CUresult cuEventDestroy(CUevent event) { SERVE(return destroy_event(event)); }
CUresult cuStreamSynchronize(CUstream stream) { SERVE(return wait_for_stream(lock, stream)); }

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  SERVE(*status =
            stream_of(stream)->capturing ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
        return kSuccess);
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  SERVE(*mode = static_cast<CUstreamCaptureMode>(std::exchange(capture_mode, *mode)); return kSuccess);
}

CUresult cuStreamAddCallback(CUstream stream, CUstreamCallback callback, void* data, unsigned flags) {
  SERVE(return flags ? kInvalidHandle : add_callback(stream, [=] { callback(stream, kSuccess, data); }));
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  SERVE(*address = allocate(bytes); return kSuccess);
}
CUresult cuMemFree(CUdeviceptr address) { SERVE(world().buffers.erase(address); return kSuccess); }

CUresult cuMemsetD8Async(CUdeviceptr address, unsigned char, size_t bytes, CUstream stream) {
  SERVE(return fill(address, bytes, stream));
}

// The name that drivers before 12.8 have, and later ones keep.
#undef cuEventElapsedTime
extern "C" CUresult cuEventElapsedTime(float* ms, CUevent start, CUevent end) {
  SERVE(return elapsed(ms, start, end));
}
