// Names an argument in error messages. The text is built only when an error occurs.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/format.h"

namespace ds_jit::python {

struct ArgumentName {
  std::string_view name;
  std::int64_t index = -1;
  bool numbered = false;  // "argument 3 of saxpy" rather than "params[2]".

  [[nodiscard]] std::string text() const {
    if (numbered) return format_text("argument {} of {}", index + 1, name);
    return index < 0 ? std::string(name) : format_text("{}[{}]", name, index);
  }
};

}  // namespace ds_jit::python
