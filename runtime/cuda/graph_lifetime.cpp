#include "runtime/cuda/graph_lifetime.h"

#include <mutex>

#include "platform/environment.h"
#include "runtime/cuda/driver.h"
#include "runtime/cuda/driver_api.h"

namespace ds_jit::runtime::cuda {
namespace {

using Token = std::shared_ptr<void>;

const CaptureApi& capture_api() {
  static const CaptureApi instance(platform::Library::open(platform::kCudaDriverName));
  return instance;
}

// The graph owns the token, and drops it on one of the driver's threads.
std::weak_ptr<void> attach_token(int gpu, void* graph) {
  const Token token = std::make_shared<char>();
  const auto drop = [](void* owned) { delete static_cast<Token*>(owned); };
  void* object = nullptr;
  int status =
      capture_api().cuUserObjectCreate(&object, new Token(token), drop, 1, kNoDestructorSync);
  if (status == 0) status = capture_api().cuGraphRetainUserObject(graph, object, 1, kMoveObject);
  check_status(status, "watch a graph on", gpu);
  return token;
}

}  // namespace

std::weak_ptr<void> lifetime_of_captured_graph(int gpu, void* stream) {
  // One token serves all the calls of a capture.
  static std::mutex mutex;
  static std::uint64_t latest_capture = 0;
  static std::weak_ptr<void> latest;
  const std::scoped_lock lock(mutex);
  in_context(gpu, [&] {
    int state = 0;
    std::uint64_t capture = 0;
    void* graph = nullptr;
    check_status(
        capture_api().cuStreamGetCaptureInfo_v2(stream, &state, &capture, &graph, nullptr, nullptr),
        "find the graph that is being captured on", gpu);
    if (capture == latest_capture && !latest.expired()) return;
    latest = state == kCaptureIsActive ? attach_token(gpu, graph) : std::weak_ptr<void>();
    latest_capture = capture;
  });
  return latest;
}

}  // namespace ds_jit::runtime::cuda
