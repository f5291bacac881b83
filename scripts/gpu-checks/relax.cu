// A CUDA C++ program that knows nothing of Tickline. It is also built as a library, for torch.profiler to
// watch.
#include <vector>

__global__ void relax(float* values, int rounds) {
  float value = values[blockIdx.x * blockDim.x + threadIdx.x];
  for (int round = 0; round < rounds; round++) value = value * 0.999F + 1;
  values[blockIdx.x * blockDim.x + threadIdx.x] = value;
}

// 100 launches, and 10 replays of a graph of 24.
extern "C" int work() {
  std::vector<float> host(1 << 16);
  size_t bytes = host.size() * sizeof(float);
  float* values = nullptr;
  cudaStream_t stream = nullptr;
  cudaMalloc(&values, bytes);
  cudaStreamCreate(&stream);
  cudaMemsetAsync(values, 0, bytes, stream);
  auto launch = [&](int count) {
    for (int index = 0; index < count; index++) relax<<<256, 256, 0, stream>>>(values, 100'000);
  };
  launch(100);

  cudaGraph_t graph = nullptr;
  cudaGraphExec_t replay = nullptr;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  launch(24);
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&replay, graph);
  for (int index = 0; index < 10; index++) cudaGraphLaunch(replay, stream);
  cudaMemcpyAsync(host.data(), values, bytes, cudaMemcpyDeviceToHost, stream);
  cudaStreamSynchronize(stream);
  return cudaGetLastError();
}

int main() { return work(); }
