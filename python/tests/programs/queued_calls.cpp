// Tells PyTorch of a collective as its NCCL backend does, and waits as a host does for its device.
#include <poll.h>
#include <unistd.h>

#include <torch/csrc/distributed/c10d/ParamCommsUtils.hpp>

static void queue(const char* title) {
  at::RecordFunction call(at::RecordScope::USER_SCOPE);
  if (call.isActive()) {
    call._setAsync();
    call.before(title);
  }
}

extern "C" void call(const char* title, const char* group) {
  const auto name = std::make_tuple(std::string(group), std::string("undefined"));
  const std::vector<int64_t> none;
  RECORD_PARAM_COMMS(std::make_tuple(int64_t{0}, false), name, 0, "allreduce", 8, 8, at::kFloat, none, none,
                     -1, -1, 0)
  queue(title);
}

// A batch of calls has no group.
extern "C" void batch() { queue("nccl:coalesced"); }

// Its native stack keeps changing, like that of a wait that spins.
extern "C" void wait_for(int seconds) {
  for (int turn = 0; turn < 25 * seconds; ++turn) {
    usleep(20000);
    poll(nullptr, 0, 20);
  }
}
