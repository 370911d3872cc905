// The jobs of an extension: one for the host code of each source, and one for each kernel.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "jit/clang.h"
#include "jit/job.h"

namespace ds_jit::jit {

enum class Language : std::uint8_t { kCxx, kCuda };

// The start of such a job's glue, which is no code. It goes on to give the language, and then a
// kernel's variables, one on each line.
inline constexpr std::string_view kExtensionMark = "// An extension in ";

// The kernel of the module that holds a source's variables. It does nothing.
inline constexpr const char* kVariablesKernel = "ds_jit_variables()";

Job host_job(Source source, Language language);

// `kernel` is a demangled name with its parameters. The binary's Properties give the symbols of
// `variables`, in order.
Job kernel_job(Source source, std::string kernel, const std::vector<std::string>& variables);

// The same job with this release's headers.
Job with_current_headers(Job job);

std::vector<std::string> variables_of(const Job& job);

// The binary has no entry point, since it is linked together with the extension's other objects.
Binary compile_host_code(const Job& job, const Target& target, const Clang& clang);

// Clang's output for the half of a kernel's job that runs on the GPU.
std::string preprocess_for_device(const Job& job, const Target& target, const Clang& clang);

[[noreturn]] void refuse_extension(std::string_view what, std::string_view log);

}  // namespace ds_jit::jit
