// Adapts the flags that a job records to the compiler that is about to run.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ds_jit::jit {

// Keeps NVRTC from looking for headers in the working directory.
inline constexpr std::string_view kNoSourceInclude = "--no-source-include";

// Leaves one flag that names the C++ standard: the last one that names C++17 or later. ds_jit's
// headers need C++17, which also accepts code that was written for an older standard.
std::vector<std::string> with_one_standard(std::vector<std::string> options);

// Those that name folders of headers or define macros, in Clang's spelling.
std::vector<std::string> preprocessor_options(const std::vector<std::string>& options);

}  // namespace ds_jit::jit
