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

struct Capture {
  std::uint64_t id = 0;
  void* graph = nullptr;  // Null unless the capture is active.
};

Capture capture_of(int gpu, void* stream) {
  Capture capture;
  int state = 0;
  check_status(capture_api().cuStreamGetCaptureInfo_v2(stream, &state, &capture.id, &capture.graph,
                                                       nullptr, nullptr),
               "find the graph that is being captured on", gpu);
  return state == kCaptureIsActive ? capture : Capture();
}

}  // namespace

void give_to_captured_graph(int gpu, void* stream, const Token& token) {
  in_context(gpu, [&] {
    void* const graph = capture_of(gpu, stream).graph;
    if (graph == nullptr) return;
    const auto drop = [](void* owned) { delete static_cast<Token*>(owned); };
    void* object = nullptr;
    int status =
        capture_api().cuUserObjectCreate(&object, new Token(token), drop, 1, kNoDestructorSync);
    if (status == 0) status = capture_api().cuGraphRetainUserObject(graph, object, 1, kMoveObject);
    check_status(status, "watch a graph on", gpu);
  });
}

std::weak_ptr<void> lifetime_of_captured_graph(int gpu, void* stream) {
  // One token serves all the calls of a capture.
  static std::mutex mutex;
  static std::uint64_t latest_capture = 0;
  static std::weak_ptr<void> latest;
  const std::scoped_lock lock(mutex);
  std::uint64_t capture = 0;
  in_context(gpu, [&] { capture = capture_of(gpu, stream).id; });
  if (capture != latest_capture || latest.expired()) {
    const Token token = std::make_shared<char>();
    give_to_captured_graph(gpu, stream, token);
    latest = token;
    latest_capture = capture;
  }
  return latest;
}

}  // namespace ds_jit::runtime::cuda
