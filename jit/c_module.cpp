#include "jit/c_module.h"

#include <utility>
#include <vector>

#include "base/error.h"
#include "base/text.h"

namespace ds_jit::jit {
namespace {

constexpr std::string_view kCModuleFlags =
    "-triple x86_64-unknown-linux-musl -x c -std=gnu17 -fgnuc-version=4.2.1 -O2 "
    "-mrelocation-model pic -pic-level 2 -w "
    // GCC before 14 only warns of these.
    "-Wno-incompatible-pointer-types -Wno-incompatible-function-pointer-types -Wno-int-conversion";

}  // namespace

Job c_module_job(Source source, std::string module) {
  const std::vector<std::string> flags = split(kCModuleFlags, " ");
  source.options.insert(source.options.begin(), flags.begin(), flags.end());
  return {.style = Style::kCModule,
          .backend = Backend::kCpu,
          .source = std::move(source),
          .kernel = std::move(module),
          .glue = std::string(kCModuleMark)};
}

Binary compile_c_module(const Job& job, const Target& target, const Clang& clang) {
  const Source& source = job.source;
  std::vector<std::string> options = source.options;
  options.insert(options.end(), {"-emit-obj", "-target-cpu", target.name(), "-isystem",
                                 format_text("{}/c", kLibraryRoot)});
  platform::ProcessResult result = clang.run(
      std::move(options), source.headers,
      format_text("#line 1 {}\n{}\n", string_literal(source.name), source.text), clang.library());
  if (result.end != platform::ProcessResult::End::kSucceeded) {
    fail<CompileError>("{} does not compile:\n{}", source.name, trim(result.errors));
  }
  return {.bytes = std::move(result.output)};
}

}  // namespace ds_jit::jit
