#include "runtime/extension/names.h"

#include <cxxabi.h>

#include <cstdlib>
#include <memory>
#include <string_view>

namespace ds_jit::runtime::extension {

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
  return name;
}

}  // namespace ds_jit::runtime::extension
