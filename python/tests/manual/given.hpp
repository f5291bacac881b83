// The names that a C++ example without a `main` may use. The streams are on the fake CUDA library.
#include <cstdio>
#include <tickline.hpp>

extern "C" void fake_reset(void (*on_sleep)(int64_t), double rate);
extern "C" void* fake_stream(int device);

inline void* const cuda_stream = (fake_reset(nullptr, 1), fake_stream(0));
inline tickline::Stream stream = tickline::Stream::cuda(cuda_stream);

inline void launch(void* /*stream*/ = nullptr) {}

inline int fail(const char* message) {
  std::fprintf(stderr, "%s\n", message);
  return 1;
}
