// What a compiler says about a binary besides its parameters. It is stored after them in the
// signature, as words such as "registers=32".
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ds_jit::jit {

struct Properties {
  // Absent where unknown: a CPU has no such count, and PTX leaves all three to the driver.
  std::optional<std::uint64_t> registers;
  std::optional<std::uint64_t> shared_bytes;
  std::optional<std::uint64_t> local_bytes;  // The stack, which includes spilled registers.
  bool synchronises_grid = false;

  // The symbols of the author's variables that are used, in a GPU's global and constant memory.
  std::vector<std::string> variables;
  std::vector<std::string> constants;
  std::vector<std::string> idle_variables;  // NVRTC emits the others too, even a constexpr int.
  // Some call goes through a pointer, and one of `variables` is aligned as a pointer would be.
  bool may_call_stored_function = false;

  // `log` has the output of `ptxas -v`, if there is any.
  static Properties of_gpu_kernel(std::string_view symbol, std::string_view ptx,
                                  std::string_view log);

  static Properties parse(std::string_view signature);
  [[nodiscard]] std::string text() const;  // Each word follows a space.
};

}  // namespace ds_jit::jit
