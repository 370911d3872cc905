#include "jit/extension/device_preamble.h"

#include <algorithm>
#include <array>
#include <set>

#include "base/format.h"
#include "base/text.h"
#include "jit/extension/stand_ins.h"

namespace ds_jit::jit {
namespace {

bool names_part_of_cccl(const Tokens& tokens, size_t at) {
  constexpr std::array kInCccl{"numeric_limits", "is_",     "enable_if", "conditional", "remove_",
                               "decay",          "make_",   "integ",     "bool_",       "true_",
                               "false_",         "common_", "index_",    "void_t",      "declval",
                               "move",           "forward", "swap",      "pair",        "array",
                               "tuple",          "tie"};
  const std::string_view text = tokens[at].text;
  const bool is_standard = text == "numeric_limits" || (at >= 2 && tokens[at - 2] == "std");
  return is_standard &&
         std::ranges::any_of(kInCccl, [&](auto start) { return text.starts_with(start); });
}

// Whether the code would include CCCL, though device_traits.h seems to be enough for it.
bool may_skip_cccl(const Tokens& tokens) {
  constexpr std::array kInOurTraits{"enable_if", "enable_if_t", "is_same",
                                    "is_same_v", "pair",        "numeric_limits"};
  bool includes_it = false;
  for (size_t at = 0; at < tokens.size(); ++at) {
    const std::string_view text = tokens[at].text;
    if (text.starts_with(kIncludePragma)) {
      const auto is_of = [&](const char* start) { return contains(text, start); };
      if (std::ranges::any_of(std::array{"<cub/", "<cuda/", "<thrust/"}, is_of)) return false;
      includes_it = includes_it || is_of("<cooperative_groups") || is_of("<curand_");
    } else if (names_part_of_cccl(tokens, at)) {
      if (std::ranges::count(kInOurTraits, text) == 0) return false;
      includes_it = true;
    }
  }
  return includes_it;
}

std::string headers_for(const Tokens& tokens, bool is_lean) {
  constexpr std::string_view kDefinePragma = "#pragma ds_jit define ";
  std::string defines = kLongHas32Bits ? "#define DS_JIT_DETAIL_LONG_HAS_32_BITS\n" : "";
  const bool skips_curand = is_lean && std::ranges::none_of(tokens, [](const Token& token) {
                              return token.text.starts_with("curand");
                            });
  std::set<std::string> implied;
  std::string included;
  const auto need = [&](std::string_view header, std::string_view macro) {
    implied.insert(format_text("#include <{}>\n#define DS_JIT_DETAIL_HAS_{}\n", header, macro));
  };
  for (size_t at = 0; at < tokens.size(); ++at) {
    const std::string_view text = tokens[at].text;
    if (text.starts_with(kDefinePragma)) {
      defines += format_text("#define {}\n", text.substr(kDefinePragma.size()));
    } else if (text.starts_with(kIncludePragma)) {
      if (skips_curand && contains(text, "<curand_")) continue;
      included += format_text("#include {}\n", text.substr(kIncludePragma.size()));
    }
    if (!tokens[at].is_word()) continue;
    const bool is_intrinsic = text.starts_with("__") && text != "__host__";
    if (text == "half" || text.ends_with("half2") || text == "nv_half" ||
        (is_intrinsic && (contains(text, "half") || text.starts_with("__h")))) {
      need("cuda_fp16.h", "CUDA_HALF");
    }
    if (contains(text, "nv_bfloat16") || (is_intrinsic && contains(text, "bfloat16"))) {
      need("cuda_bf16.h", "CUDA_BFLOAT16");
    }
    if (!is_lean && names_part_of_cccl(tokens, at)) {
      for (const char* part : {"limits", "type_traits", "utility"}) {
        need(format_text("cuda/std/{}", part), "CCCL");
      }
      if (text == "array") need("cuda/std/array", "CCCL");
      if (contains(text, "tuple") || text == "tie") need("cuda/std/tuple", "CCCL");
    }
  }
  return defines + join(implied, "") + included;
}

}  // namespace

std::vector<DeviceProgram> preambles_for(const Tokens& tokens) {
  const DeviceProgram whole{.text = headers_for(tokens, false)};
  if (!may_skip_cccl(tokens)) return {whole};
  const std::string traits = "#include <ds_jit/extension/device_traits.h>\n";
  // The macro makes cooperative groups use traits of their own.
  const std::string lean =
      "#define _CG_LIMIT_INCLUDED_DEPENDENCIES\n" + traits + headers_for(tokens, true);
  return {{.text = lean, .headers = {{"cuda/std/type_traits", traits}}}, whole};
}

}  // namespace ds_jit::jit
