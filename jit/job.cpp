#include "jit/job.h"

#include <format>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "jit/kernel_files.h"

namespace ds_jit::jit {
namespace {

constexpr std::string_view kClangFlags =
    "-std=c++17 -O3 -vectorize-loops -vectorize-slp -funroll-loops -ffp-contract=on "
    "-mprefer-vector-width=512 -fgnuc-version=4.2.1 -fno-rtti "
    "-mrelocation-model pic -pic-level 2 "
    // Windows has guard pages and no red zone.
    "-disable-red-zone -fstack-clash-protection "
    // The loader runs no constructors, and a key holds no time.
    "-Werror=global-constructors -Werror=date-time";

constexpr std::string_view kNvrtcFlags = "--std=c++17 -default-device --no-source-include";

std::string make_glue(const std::string& kernel, Style style, Backend backend) {
  if (backend == Backend::kCpu) {
    return std::format(
        "extern \"C\" void {1}(long long ds_jit_begin, long long ds_jit_end, void** ds_jit_args) "
        "{{\n"
        "  ds_jit::detail::run_range<&{0}>(&{0}, ds_jit_begin, ds_jit_end, ds_jit_args);\n"
        "}}\n"
        "auto* {2} = &ds_jit::detail::described<decltype(ds_jit::detail::signature_of(&{0}))>;\n",
        kernel, kEntryName, kSignatureName);
  }
  const std::string entry = style == Style::kPortable
                                ? std::format("ds_jit::detail::entry_point<&{0}>(&{0})", kernel)
                                : "&" + kernel;
  return std::format(
      "constexpr auto {1} = {0};\n"
      "using {2} = decltype(ds_jit::detail::signature_of(&{3}));\n",
      entry, kEntryName, kSignatureName, kernel);
}

// The commonest mistake is a launch in the other style, of which the compilers say little of use.
std::string_view style_hint(const Job& job) {
  const auto mentions = [&](const char* word) {
    return job.source.text.find(word) != std::string::npos;
  };
  const bool launched_plain = job.glue.find("= &" + job.kernel + ";") != std::string::npos;
  if (mentions(launched_plain ? "__global__" : "DS_JIT_KERNEL")) return "";
  return "\nA DS_JIT_KERNEL is launched as kernel[count](...), and a __global__ function as "
         "kernel[grid, block](...).";
}

std::string_view include_hint(std::string_view log) {
  const auto says = [&](const char* words) { return log.find(words) != std::string_view::npos; };
  if (!says("' file not found") && !says("open source file")) return "";
  return "\nGive the program its own headers with headers=, -I or Program.from_file. There is no "
         "C++ library; on a GPU, <cuda/std/...> stands in for it.";
}

}  // namespace

Job Job::make(Source source, std::string kernel, Style style, Backend backend) {
  source.headers.merge(builtin_headers());
  source.headers.merge(standard_headers(backend));
  const auto flags = split(backend == Backend::kCpu ? kClangFlags : kNvrtcFlags, " ");
  source.options.insert(source.options.begin(), flags.begin(), flags.end());
  std::string glue = make_glue(kernel, style, backend);
  return {.backend = backend,
          .source = std::move(source),
          .kernel = std::move(kernel),
          .glue = std::move(glue)};
}

std::string Job::translation_unit() const {
  std::string unit = "#include <ds_jit/detail/entry.h>\n";
  for (const auto& [name, value] : source.defines) {
    unit += std::format("#define {} {}\n", name, value);
  }
  return unit + std::format("#line 1 {}\n{}\n\n#line 1 \"<launch>\"\n{}",
                            string_literal(source.name), source.text, glue);
}

void fail_to_compile(const Job& job, const Target& target, std::string_view log) {
  fail<CompileError>("{} in {} does not compile for {}:\n{}{}{}", job.kernel, job.source.name,
                     target.name(), trim(log), include_hint(log), style_hint(job));
}

}  // namespace ds_jit::jit
