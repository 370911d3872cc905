#include "runtime/loader/pause.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/format.h"
#include "base/text.h"
#include "platform/environment.h"
#include "platform/log.h"
#include "platform/process.h"

namespace ds_jit::runtime {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr Seconds kLongPause{3};
constexpr Seconds kBetweenPauses{10};

thread_local const std::string* current_label = nullptr;
bool pauses_are_explained = true;

// The variable keeps the tests' output from depending on the machine's speed.
Seconds long_pause() {
  const auto seconds = parse_number<double>(platform::environment_variable("_DS_JIT_LONG_PAUSE"));
  return seconds ? Seconds(*seconds) : kLongPause;
}

class Pause {
 public:
  // True at one poll of each long pause.
  bool has_become_long() {
    const auto now = std::chrono::steady_clock::now();
    const Seconds gap = now - std::exchange(last_poll_, now);
    if (gap > kBetweenPauses) {
      waited_ = {};
      is_long_ = false;
    }
    // The rest of a longer gap lay between two compiles.
    waited_ += std::min<Seconds>(gap, 2 * platform::kPollInterval);
    return waited_ >= limit_ && !std::exchange(is_long_, true);
  }

 private:
  const Seconds limit_ = long_pause();
  std::chrono::steady_clock::time_point last_poll_;
  Seconds waited_{};
  bool is_long_ = false;
};

}  // namespace

Compiling::Compiling(std::string label)
    : label_(std::move(label)), outer_(std::exchange(current_label, &label_)) {}

Compiling::~Compiling() { current_label = outer_; }

void note_pause() {
  static Pause pause;
  if (!pauses_are_explained || !pause.has_become_long()) return;
  log::notice(format_text("compiling {}. Later runs will find it in the cache.",
                          current_label != nullptr ? *current_label : "kernels"));
}

bool set_pauses_explained(bool explained) { return std::exchange(pauses_are_explained, explained); }

}  // namespace ds_jit::runtime
