#include "extension/compile/refusal.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"

namespace ds_jit::extension {
namespace {

constexpr size_t kMaxLines = 40;
constexpr size_t kMaxLineBytes = 400;  // The name of a template's instance can fill pages.

std::string shortened(std::string_view log) {
  std::vector<std::string> lines = split(trim(log), "\n");
  if (lines.size() > kMaxLines) lines.erase(lines.begin() + kMaxLines - 1, lines.end() - 1);
  return join(lines, "\n", [](const std::string& line) {
    return line.size() > kMaxLineBytes ? line.substr(0, kMaxLineBytes) + "..." : line;
  });
}

std::string_view advice_for(std::string_view log) {
  log.remove_prefix(std::min(log.find("error: "), log.size()));
  const std::string_view first_error = log.substr(0, log.find('\n'));
  const auto names_any = [&](std::initializer_list<const char*> words) {
    return std::ranges::any_of(words,
                               [&](const char* word) { return contains(first_error, word); });
  };
  if (names_any({"not found"}) && names_any({"'cublas", "'curand", "'cufft", "'cusparse"})) {
    return "That header comes with a CUDA build of torch on Linux, or with NVIDIA's wheel of the "
           "library, such as `pip install nvidia-cufft-cu12`.";
  }
  if (names_any({"no member named", "no type named", "no template named", "not found"}) &&
      names_any({"'at'", "'at::", "'c10", "'torch", "'pybind11", "'ATen/"})) {
    return "If torch's own build has this name, the gap is ds_jit's and not the project's, since "
           "ds_jit has headers of its own for torch and pybind11. Install a C++ compiler (and the "
           "CUDA toolkit, for a .cu file) so that torch can build the extension.";
  }
  if (names_any({"matches function template specialization", "cannot overload __"})) {
    return "Repeat the declaration's __device__, __host__ or __global__ on the definition. nvcc "
           "does not require that, and Clang does.";
  }
  if (names_any({"initialization is not supported for __shared__"})) {
    return "nvcc ignores that constructor, and Clang cannot. Give the type a defaulted one, or use "
           "an aligned array of bytes.";
  }
  if (names_any({"-Wunsequenced"})) {
    return "GCC and Clang would evaluate that in different orders. Change the variable in a "
           "statement of its own.";
  }
  return "Correct the source. If it builds with GCC or nvcc, it relies on something that Clang or "
         "ds_jit lacks; install that compiler so that torch can build the extension.";
}

}  // namespace

void refuse(std::string_view what, std::string_view log) {
  fail<CompileError>("{}:\n{}\n{}", what, shortened(log), advice_for(log));
}

}  // namespace ds_jit::extension
