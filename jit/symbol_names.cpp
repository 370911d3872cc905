#include "jit/symbol_names.h"

#include <cxxabi.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>
#include <string_view>

#include "base/text.h"

namespace ds_jit::jit {

std::string source_name_of(const std::string& mangled) {
  if (!mangled.starts_with("_Z")) return mangled;  // It is extern "C".
  const std::unique_ptr<char, decltype(&std::free)> text(
      __cxxabiv1::__cxa_demangle(mangled.c_str(), nullptr, nullptr, nullptr), &std::free);
  std::string name = text ? text.get() : mangled;
  if (name.starts_with("void ")) name.erase(0, name.find(' ') + 1);
  for (const std::string_view hidden : {"(anonymous namespace)::", "__1::"}) {
    for (size_t at = 0; (at = name.find(hidden, at)) != std::string::npos;) {
      name.erase(at, hidden.size());
    }
  }
  // NVRTC wraps what has internal linkage in one more namespace.
  if (name.starts_with("_INTERNAL_")) name.erase(0, name.find("::") + 2);
  return name;
}

bool is_authors(std::string_view symbol) {
  constexpr std::array kOthers{"__", "_ZT", "ds_jit_", "_ZN6ds_jit"};
  const auto starts_it = [&](const char* start) { return symbol.starts_with(start); };
  return std::ranges::none_of(kOthers, starts_it) && !contains(symbol, "6ds_jit6detail");
}

}  // namespace ds_jit::jit
