// Provides a header for each name of torch's, pybind11's and CUDA's that a source includes.
#pragma once

#include <string>

#include "jit/source.h"

namespace ds_jit::jit {

// Each includes those of <ds_jit/extension/...> that cover its subject.
Files stand_ins_for_host(const Source& source);

// Most are empty. One that only NVRTC can read leaves a line that starts with kIncludePragma.
Files stand_ins_for_device(const Source& source);

inline constexpr std::string_view kIncludePragma = "#pragma ds_jit include ";

// torch's own headers bring most of the standard library, and sources rely on that. Parsing it
// would take seconds, so this includes only the parts whose names the source has.
std::string standard_includes_for(const Source& source);

}  // namespace ds_jit::jit
