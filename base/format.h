// Wraps std::format so that its implementation is compiled only once. Calling std::format directly
// adds seconds to the compile time of every file.
#pragma once

#include <format>
#include <string>
#include <string_view>

namespace ds_jit {

std::string vformat_text(std::string_view pattern, std::format_args values);

template <class... Values>
std::string format_text(std::format_string<Values...> pattern, Values&&... values) {
  return vformat_text(pattern.get(), std::make_format_args(values...));
}

}  // namespace ds_jit
