// The part of libcuda that tracing uses. As the real one does, it loads a tool in its first cuInit.
#include "driver.hpp"

#include <cuda.h>
#include <dlfcn.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>

void (*fake_tracer)(Action) = nullptr;
thread_local bool fake_in_callback = false;

static std::atomic<bool> initialised;
static bool injecting = false;

void fake_require(bool holds, const char* rule) {
  if (holds) return;
  std::fprintf(stderr, "broken rule: %s\n", rule);
  std::abort();
}

void fake_do(Action action) {
  fake_require(!fake_in_callback, "no driver call in a buffer's callback");
  if (fake_tracer) fake_tracer(action);
}

CUresult cuInit(unsigned) {
  fake_require(!injecting, "no cuInit from InitializeInjection");
  const char* path = initialised ? nullptr : std::getenv("CUDA_INJECTION64_PATH");
  // NOLINTNEXTLINE(clang-analyzer-optin.taint.GenericTaint): loading what it names is the point.
  if (void* tool = path ? dlopen(path, RTLD_NOW) : nullptr) {
    injecting = true;
    reinterpret_cast<int (*)()>(dlsym(tool, "InitializeInjection"))();
    injecting = false;
  }
  initialised = true;
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* version) {
  *version = CUDA_VERSION;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  if (!initialised) return CUDA_ERROR_NOT_INITIALIZED;
  fake_do(Action::Count);
  *count = 2;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
  std::snprintf(name, length, "Fake GPU %d", device);
  return CUDA_SUCCESS;
}
