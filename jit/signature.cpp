#include "jit/signature.h"

#include <cstdint>
#include <utility>

#include "base/error.h"
#include "base/format.h"
#include "base/text.h"

namespace ds_jit::jit {
namespace {

bool is_sound(const detail::Parameter& code, const Signature& before) {
  if (code.size == 0 || code.dtype > DType::kFloat64) return false;
  if (code.passing < Passing::kMember) return true;
  return !before.empty() && code.size <= before.back().size &&
         std::cmp_greater_equal(code.size, traits_of(code.dtype).size);
}

}  // namespace

std::string extract_signature(std::string_view compiler_output) {
  // Each code is mangled as Lj<number>E.
  constexpr std::string_view kMarker = "_ZN6ds_jit6detail9describedINS0_5codesIJ";
  const size_t start = compiler_output.find(kMarker);
  if (start == std::string_view::npos) {
    fail<CompileError>(
        "the compiler left out the kernel's signature; remove options that change "
        "what it emits");
  }
  const std::string_view codes = compiler_output.substr(start + kMarker.size());
  return join(split(codes.substr(0, codes.find_first_not_of("LjE0123456789")), "LjE"), " ");
}

Signature parse_signature(std::string_view text) {
  Signature signature;
  for (const std::string& word : split(text, " ")) {
    if (contains(word, "=")) continue;  // One of the Properties.
    const auto code = Parameter::decode(parse_number<unsigned>(word).value_or(0));
    if (!is_sound(code, signature)) fail<CompileError>("'{}' is not a kernel signature", text);
    if (code.passing >= Passing::kMember) {
      signature.back().members.push_back(code);
    } else {
      signature.push_back({code});
    }
  }
  return signature;
}

int Parameter::rank() const {
  const auto words = static_cast<int>(size / sizeof(std::int64_t));
  return passing == Passing::kView ? (words - 1) / 2 : words;
}

std::string type_name(const Parameter& parameter) {
  const std::string_view element = traits_of(parameter.dtype).cpp_name;
  const std::string_view qualifier = parameter.writable ? "" : "const ";
  switch (parameter.passing) {
    case Passing::kPointer:
      return format_text("{}{}*", qualifier, element);
    case Passing::kSpan:
      return format_text("ds_jit::span<{}{}>", qualifier, element);
    case Passing::kView:
      return format_text("ds_jit::view<{}{}, {}>", qualifier, element, parameter.rank());
    case Passing::kIndex:
      return format_text("ds_jit::index<{}>", parameter.rank());
    case Passing::kTeam:
      return "ds_jit::team";
    default:
      return std::string(element);
  }
}

}  // namespace ds_jit::jit
