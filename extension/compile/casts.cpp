#include "extension/compile/casts.h"

#include <algorithm>
#include <string_view>

#include "base/format.h"

namespace ds_jit::extension {
namespace {

struct Cast {
  std::string_view from;
  bool is_signed;
  int bits;
};

// They take %x and give %result.
std::string instructions_of(const Cast& cast) {
  if (cast.bits > 64) {  // The GPU has none for it, and the back end can expand only a plain cast.
    return format_text("  %result = fpto{}i {} %x to i128", cast.is_signed ? "s" : "u", cast.from);
  }
  const int wide = std::max(cast.bits, 32);  // nvcc converts to 32 bits, and drops the upper ones.
  return format_text(
      "  %wide = call i{0} @llvm.nvvm.{1}2{2}{3}.rz({4} %x)\n  %result = {5} i{0} %wide to i{6}",
      wide, cast.from.front(), cast.is_signed ? "" : "u", wide == 64 ? "ll" : "i", cast.from,
      wide == cast.bits ? "bitcast" : "trunc", cast.bits);
}

// Makes the intrinsic of one cast an ordinary function.
void replace_cast(std::string& ir, const Cast& cast) {
  const std::string name = format_text(".fpto{}i.sat.i{}.f{}(", cast.is_signed ? "s" : "u",
                                       cast.bits, cast.from == "double" ? 64 : 32);
  const size_t declared = ir.find(format_text("declare i{} @llvm{}", cast.bits, name));
  if (declared == std::string::npos) return;

  ir.replace(declared, ir.find('\n', declared) - declared,
             format_text("define internal i{0} @llvm{1}{2} %x) alwaysinline {{\n{3}\n"
                         "  ret i{0} %result\n}}",
                         cast.bits, name, cast.from, instructions_of(cast)));
  const std::string intrinsic = "@llvm" + name;
  for (size_t at = 0; (at = ir.find(intrinsic, at)) != std::string::npos;) {
    std::ranges::copy(std::string_view("@cast"), &ir[at]);
  }
}

}  // namespace

std::string with_casts_of_the_gpu(std::string ir) {
  for (const int bits : {8, 16, 32, 64, 128}) {
    for (const bool is_signed : {true, false}) {
      for (const char* from : {"float", "double"}) replace_cast(ir, {from, is_signed, bits});
    }
  }
  return ir;
}

}  // namespace ds_jit::extension
