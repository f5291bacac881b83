/* Reports to PyTorch as its allocator for CUDA does. */
#include <stddef.h>
#include <stdint.h>

typedef struct {
  int8_t type, index;
} Device;

void report(void* address, int64_t bytes, size_t allocated, size_t reserved,
            Device device) __asm__("_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE");
void report_failure(int64_t bytes, size_t allocated, size_t reserved,
                    Device device) __asm__("_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE");

void run(void) {
  static char first, second;
  const Device device = {1, 2};
  report(&first, 512, 512, 2048, device);
  report(&second, 1024, 1536, 2048, device);
  report(&first, -512, 1024, 2048, device);
  report_failure(4096, 1024, 2048, device);
}
