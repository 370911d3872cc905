// Lists the kernels and variables of a file's device code, and finds which of them can share state.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

namespace ds_jit::extension {

// The names are mangled.
struct DeviceIndex {
  // These reach no variable that can change or that the host can see, and they neither take nor
  // call a function's address. So each can be a module of its own.
  std::set<std::string> lone_kernels;

  // All of these belong in one module.
  std::set<std::string> sharing_kernels;
  std::map<std::string, int> variables;  // Those that the host can name, with their address spaces.

  // The kernels that name something which the file does not define. Optimising may yet remove it.
  std::set<std::string> doubtful_kernels;

  // Reads Clang's unoptimised IR.
  static DeviceIndex of(std::string_view ir);

  // For the cache, which has no need of the doubtful kernels.
  [[nodiscard]] std::string text() const;
  static DeviceIndex parse(std::string_view text);
};

// Without the lists that keep every variable alive, which a linker copies into each module.
std::string without_lists_of_used(std::string ir);

}  // namespace ds_jit::extension
