// Times a kernel on the first OpenCL device with tickline.hpp, and prints MIOpen's lines.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <cmath>
#include <cstddef>

#include "check.hpp"

int main() {
  cl_platform_id platform = nullptr;
  cl_device_id device = nullptr;
  clGetPlatformIDs(1, &platform, nullptr);
  CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr) == CL_SUCCESS);
  cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
  cl_command_queue queue = clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, nullptr);
  const char* source = "kernel void spin() { for (volatile int i = 0; i < 100000; ++i) {} }";
  cl_program program = clCreateProgramWithSource(context, 1, &source, nullptr, nullptr);
  clBuildProgram(program, 1, &device, "", nullptr, nullptr);
  cl_kernel kernel = clCreateKernel(program, "spin", nullptr);
  const auto launch = [&] {
    const std::size_t items = 1;
    return clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &items, nullptr, 0, nullptr, nullptr) ==
           CL_SUCCESS;
  };

  const auto stream = tickline::Stream::opencl(queue);
  tickline::DeviceRange range{stream, "warm-up"};
  CHECK(launch());
  range.end();

  tickline::Timer timer{stream};
  CHECK(timer.tic() && launch() && *timer.toc() > 0 && stream.synchronize());
  CHECK(*timer.flush_cache() && *timer.hold(600) && timer.tic() && launch() && timer.toc());
  CHECK(!timer.hold_expired() && *timer.hold(600) && timer.tic());
  timer.cancel();
  CHECK(stream.synchronize() && !timer.hold_expired() && timer.count() == 2);

  tickline::LaunchTimer launches{stream, tickline::LaunchMode::wait_once, 2};
  CHECK(launches.tic());
  launches.cancel();
  for (int i = 0; i < 3; ++i) {
    CHECK(launches.tic() && launch() && launches.toc());
  }
  const auto report = launches.finish();
  CHECK(report.launches().size() == 3 && report.mean()->device_s > 0 && report.stddev());
  CHECK(report.final_wait_s() > 0 && *report.table() != 0);
  std::fputs(report.miopen_lines(), stdout);

  const auto result = tickline::Bench{stream}.warmup(1).repetitions(3).run(launch);
  CHECK(result.figures()->median_s > report.mean()->device_s / 100 && std::isnan(report.flops_per_s()));
  tickline::IterationLog log{stream};
  CHECK(launch() && log.record([](tickline::Iteration&) {}) &&
        *log.time_s(0) > result.figures()->min_s / 100);

  const auto plain = tickline::Stream::opencl(clCreateCommandQueue(context, device, 0, nullptr));
  CHECK(says(tickline::Timer{plain}.status(), TICKLINE_INVALID_ARGUMENT, "CL_QUEUE_PROFILING_ENABLE"));
  CHECK(tickline::IterationLog{plain}.record([](tickline::Iteration&) {}));
  return failures == 0 ? 0 : 1;
}
