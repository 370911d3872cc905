#pragma once

#include <ds_jit/detail/parameter.h>

#include <string>
#include <string_view>
#include <vector>

namespace ds_jit {

using detail::DType;

struct DTypeTraits {
  std::string_view name;      // As torch spells it.
  std::string_view cpp_name;  // As a kernel does.
  int size;
};

const DTypeTraits& traits_of(DType dtype);

}  // namespace ds_jit

namespace ds_jit::jit {

using detail::Parameter;
using detail::Passing;

// A kernel's parameters. A portable kernel's first one is its index.
using Signature = std::vector<Parameter>;

// Finds the name that ds_jit/detail/signature.h had the compiler mangle, and keeps its numbers.
std::string extract_signature(std::string_view compiler_output);

// Throws Error unless the text came from extract_signature.
Signature parse_signature(std::string_view text);

// "ds_jit::span<const float>"
std::string type_name(const Parameter& parameter);

}  // namespace ds_jit::jit
