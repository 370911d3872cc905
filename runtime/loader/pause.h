// Tells the user that a long pause is a compile. A pause may be many compiles, on many threads.
#pragma once

#include <string>

namespace ds_jit::runtime {

// Names what this thread is compiling, or waiting for, for as long as it exists.
class Compiling {
 public:
  explicit Compiling(std::string label);
  Compiling(const Compiling&) = delete;
  Compiling& operator=(const Compiling&) = delete;
  ~Compiling();

 private:
  std::string label_;
  const std::string* outer_;
};

// The next two need one lock around them that also keeps out forks, such as the GIL.

// Call at each poll of a compiler. It logs one line for each pause that lasts a few seconds.
void note_pause();

// For a caller that shows progress itself. Returns the earlier setting.
bool set_pauses_explained(bool explained);

}  // namespace ds_jit::runtime
