#include "base/format.h"

namespace ds_jit {

std::string vformat_text(std::string_view pattern, std::format_args values) {
  return std::vformat(pattern, values);
}

}  // namespace ds_jit
