// Reads a kernel's parameter types from the compiler's output, and gives the names and sizes of
// dtypes.
#pragma once

#include <ds_jit/detail/parameter.h>

#include <array>
#include <string>
#include <string_view>
#include <vector>

namespace ds_jit {

using detail::DType;

struct DTypeTraits {
  std::string_view name;      // As torch spells it.
  std::string_view cpp_name;  // As a kernel spells it.
  int size;
};

inline const DTypeTraits& traits_of(DType dtype) {
  static constexpr auto kTraits = std::to_array<DTypeTraits>({
      {"an unsupported dtype", "struct", 0},
      {"any dtype", "void", 0},
      {"bool", "bool", 1},
      {"int8", "int8_t", 1},
      {"int16", "int16_t", 2},
      {"int32", "int32_t", 4},
      {"int64", "int64_t", 8},
      {"uint8", "uint8_t", 1},
      {"uint16", "uint16_t", 2},
      {"uint32", "uint32_t", 4},
      {"uint64", "uint64_t", 8},
      {"float16", "ds_jit::half", 2},
      {"bfloat16", "ds_jit::bfloat16", 2},
      {"float32", "float", 4},
      {"float64", "double", 8},
      {"float8", "struct", 1},
      {"complex32", "struct", 4},
      {"complex64", "struct", 8},
      {"complex128", "struct", 16},
  });
  static_assert(kTraits.size() == static_cast<size_t>(DType::kComplex128) + 1);
  return kTraits[static_cast<size_t>(dtype)];
}

// Whether a kernel has a number type for the dtype, and whether that is a floating-point one.
constexpr bool is_number(DType dtype) { return DType::kBool <= dtype && dtype <= DType::kFloat64; }
constexpr bool is_real(DType dtype) { return DType::kFloat16 <= dtype && dtype <= DType::kFloat64; }
constexpr bool is_complex(DType dtype) { return dtype >= DType::kComplex32; }

}  // namespace ds_jit

namespace ds_jit::jit {

using detail::Passing;

struct Parameter : detail::Parameter {
  // The numbers in a struct, as far as the compiler could describe them.
  std::vector<detail::Parameter> members;

  [[nodiscard]] bool takes_tuple() const {
    return !members.empty() && members.front().passing == Passing::kMember;
  }
  [[nodiscard]] int rank() const;  // Of a view or an index.
};

// A kernel's parameters. A portable kernel's first one is its index.
using Signature = std::vector<Parameter>;

// Finds the mangled name in which ds_jit/detail/signature.h encodes the parameters, and returns the
// numbers in it.
std::string extract_signature(std::string_view compiler_output);

// Throws CompileError unless the text came from extract_signature.
Signature parse_signature(std::string_view text);

// "ds_jit::span<const float>"
std::string type_name(const Parameter& parameter);

}  // namespace ds_jit::jit
