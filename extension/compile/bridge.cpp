#include "extension/compile/bridge.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/format.h"
#include "base/text.h"

namespace ds_jit::extension {
namespace {

// The start of a function's name, and its header. cuda_bridge.h has the runtime's.
constexpr std::array<std::pair<std::string_view, std::string_view>, 9> kHeaders{{
    {"cublas", "cublas.h"},
    {"curand", "curand.h"},
    {"cufft", "cufftXt.h"},
    {"cusparse", "cusparse.h"},
    {"cusolverDn", "cusolverDn.h"},
    {"cusolverSp", "cusolverSp.h"},
    {"cuProfiler", "cudaProfiler.h"},
    {"cudaProfiler", "cuda_profiler_api.h"},
    {"cuda", ""},
}};

// cuBLAS overloads many names, so their types cannot be asked for. Only those of its first
// interface, such as cublasSgemm, take or return anything but integers and pointers.
bool is_of_cublas_and_takes_integers(std::string_view function) {
  constexpr std::string_view kPrefix = "cublas";
  if (!function.starts_with(kPrefix)) return false;
  function.remove_prefix(kPrefix.size());
  return function.find_first_of("SDCZ") != 0 ||
         function.find_first_not_of("abcdefghijklmnopqrstuvwxyz23", 1) != std::string_view::npos;
}

std::string_view header_of(std::string_view function) {
  const auto* found = std::ranges::find_if(
      kHeaders, [&](const auto& each) { return function.starts_with(each.first); });
  return found == kHeaders.end() ? "cuda.h" : found->second;
}

// A function for the per-thread default stream is declared only under its usual name.
std::string_view declared_name_of(std::string_view function) {
  const bool is_per_thread = function.ends_with("_ptsz") || function.ends_with("_ptds");
  return is_per_thread ? function.substr(0, function.rfind('_')) : function;
}

}  // namespace

jit::Source bridge_for(const std::set<std::string>& functions) {
  std::set<std::string_view> headers;
  std::string lines;
  for (const std::string& function : functions) {
    if (is_of_cublas_and_takes_integers(function)) {
      lines += format_text("DS_JIT_DETAIL_BRIDGE_INTEGERS({})\n", function);
      continue;
    }
    headers.insert(header_of(function));
    lines += format_text("DS_JIT_DETAIL_BRIDGE({}, {})\n", function, declared_name_of(function));
  }
  std::string text = "#include <ds_jit/extension/cuda_bridge.h>\n";
  for (const std::string_view header : headers) {
    if (!header.empty()) text += format_text("#include <{}>\n", header);
  }
  return {.name = "cuda_bridge.cpp", .text = text + lines, .options = {"-std=c++20"}};
}

}  // namespace ds_jit::extension
