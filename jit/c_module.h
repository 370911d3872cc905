// The job of a Python extension module that is written in C, such as Triton's driver.
#pragma once

#include <string>
#include <string_view>

#include "jit/clang.h"
#include "jit/job.h"

namespace ds_jit::jit {

inline constexpr std::string_view kCModuleMark = "// A Python module in C";  // Such a job's glue.

// The source brings Python's headers, so that any ds_jit can compile it again. The C library's
// headers are musl's, which lay out the types that such modules use as glibc does.
Job c_module_job(Source source, std::string module);

// The binary has no entry point, since it is linked against the process that loads it.
Binary compile_c_module(const Job& job, const Target& target, const Clang& clang);

}  // namespace ds_jit::jit
