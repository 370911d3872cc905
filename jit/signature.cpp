#include "jit/signature.h"

#include "base/error.h"
#include "base/format.h"
#include "base/text.h"

namespace ds_jit::jit {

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
    const Parameter parameter = Parameter::decode(parse_number<unsigned>(word).value_or(0));
    if (parameter.size == 0 || parameter.dtype > DType::kFloat64 ||
        parameter.passing > Passing::kSpan) {
      fail<CompileError>("'{}' is not a kernel signature", text);
    }
    signature.push_back(parameter);
  }
  return signature;
}

std::string type_name(const Parameter& parameter) {
  const std::string_view element = traits_of(parameter.dtype).cpp_name;
  if (parameter.passing == Passing::kValue) return std::string(element);
  const std::string_view qualifier = parameter.writable ? "" : "const ";
  return parameter.passing == Passing::kSpan ? format_text("ds_jit::span<{}{}>", qualifier, element)
                                             : format_text("{}{}*", qualifier, element);
}

}  // namespace ds_jit::jit
