// The part of libnvidia-ml that tells of throttling. Only the second fake GPU is known to it.
#include <nvml.h>

#include <cstring>

static unsigned long long slowed_by = nvmlClocksEventReasonNone;
static unsigned clock_mhz = 2000;

// `reason` picks idleness, or one of the five that are about heat and power.
extern "C" void fake_slow_down(int reason, unsigned mhz) {
  const unsigned long long reasons[] = {
      nvmlClocksEventReasonGpuIdle,           nvmlClocksEventReasonSwPowerCap,
      nvmlClocksThrottleReasonHwSlowdown,     nvmlClocksThrottleReasonHwThermalSlowdown,
      nvmlClocksEventReasonSwThermalSlowdown, nvmlClocksThrottleReasonHwPowerBrakeSlowdown};
  slowed_by = reasons[reason];
  clock_mhz = mhz;
}

nvmlReturn_t nvmlInit_v2() { return NVML_SUCCESS; }

nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(const char* id, nvmlDevice_t* device) {
  *device = reinterpret_cast<nvmlDevice_t>(&clock_mhz);
  return std::strcmp(id, "0000:01:00.0") == 0 ? NVML_SUCCESS : NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlDeviceGetCurrentClocksEventReasons(nvmlDevice_t, unsigned long long* reasons) {
  *reasons = slowed_by;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned* mhz) {
  *mhz = *reinterpret_cast<unsigned*>(device);
  return type == NVML_CLOCK_SM ? NVML_SUCCESS : NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t nvmlDeviceGetMaxClockInfo(nvmlDevice_t, nvmlClockType_t type, unsigned* mhz) {
  *mhz = 2000;
  return type == NVML_CLOCK_SM ? NVML_SUCCESS : NVML_ERROR_INVALID_ARGUMENT;
}
