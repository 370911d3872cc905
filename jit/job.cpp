#include "jit/job.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/format.h"
#include "base/text.h"
#include "jit/c_module.h"
#include "jit/kernel_files.h"

namespace ds_jit::jit {
namespace {

constexpr std::string_view kClangFlags =
    "-std=c++17 -O3 -vectorize-loops -vectorize-slp -funroll-loops -ffp-contract=on "
    "-mprefer-vector-width=512 -fgnuc-version=4.2.1 -fno-rtti "
    "-mrelocation-model pic -pic-level 2 "
    // Without it, LLVM spills vectors to unaligned slots, which can make a loop twice as slow.
    "-mframe-pointer=all "
    // Windows has guard pages and no red zone.
    "-disable-red-zone -fstack-clash-protection "
    // The loader runs no constructors, and a key holds no time.
    "-Werror=global-constructors -Werror=date-time";

// These let a program's kernels, which are compiled one by one, share what they define. No variable
// is assumed to keep its initial value, each definition has a section of its own, and data is
// reached through the offset table, which is all that `tagged-globals` does on x86-64.
constexpr std::string_view kClangSharingFlags =
    "-fkeep-persistent-storage-variables -fdata-sections -ffunction-sections "
    "-target-feature +tagged-globals";

constexpr std::string_view kGlueFile = "<launch>";

constexpr std::string_view kNvrtcFlags = "--std=c++17 -default-device --no-source-include";

std::string make_glue(const std::string& kernel, Style style, Backend backend) {
  if (backend == Backend::kCpu) {
    return format_text(
        "extern \"C\" void {1}(long long ds_jit_begin, long long ds_jit_end, void** ds_jit_args) "
        "{{\n"
        "  ds_jit::detail::run_range<&{0}>(&{0}, ds_jit_begin, ds_jit_end, ds_jit_args);\n"
        "}}\n"
        "auto* {2} = &ds_jit::detail::described<decltype(ds_jit::detail::signature_of(&{0}))>;\n",
        kernel, kEntryName, kSignatureName);
  }
  const std::string entry = style == Style::kPortable
                                ? format_text("ds_jit::detail::entry_point<&{0}>(&{0})", kernel)
                                : "&" + kernel;
  return format_text(
      "constexpr auto {1} = {0};\n"
      "using {2} = decltype(ds_jit::detail::signature_of(&{3}));\n",
      entry, kEntryName, kSignatureName, kernel);
}

std::vector<std::string> own_flags(Backend backend) {
  return split(backend == Backend::kCpu ? kClangFlags : kNvrtcFlags, " ");
}

// The author's options follow ds_jit's. Another release may have had other flags, so the last one
// marks their end, and must stay last.
void drop_own_flags(std::vector<std::string>& options, Backend backend) {
  const auto flags = own_flags(backend);
  const auto last = std::ranges::find(options, flags.back());
  options.erase(options.begin(),
                last != options.end() ? last + 1 : std::ranges::mismatch(options, flags).in1);
}

// The commonest mistake is a launch in the other style, of which the compilers say little of use.
std::string_view style_hint(const Job& job) {
  if (contains(job.source.text, job.style == Style::kPlain ? "__global__" : "DS_JIT_KERNEL")) {
    return "";
  }
  return "\nA DS_JIT_KERNEL is launched as kernel[count](...), and a __global__ function as "
         "kernel[grid, block](...).";
}

// The compiler's words, if its first error is that the glue names a kernel which does not exist.
std::optional<std::string> complaint_about_the_name(const Job& job, std::string_view log) {
  constexpr std::string_view kError = "error: ";
  const size_t error = log.find(kError);
  if (error == std::string_view::npos) return std::nullopt;
  const size_t line = log.rfind('\n', error) + 1;
  if (!log.substr(line).starts_with(kGlueFile)) return std::nullopt;
  const size_t start = error + kError.size();
  std::string complaint(trim(log.substr(start, log.find('\n', start) - start)));

  if (contains(complaint, R"(name followed by "::")")) return complaint;
  const auto says = [&](std::string_view words) { return contains(complaint, words); };
  const bool is_unknown = says("undeclared identifier") || says("is undefined") ||
                          says("no member") || says("no template named");
  // A template argument may be the unknown name, and then the whole log is more telling.
  for (const std::string& word : split(job.kernel.substr(0, job.kernel.find('<')), ":")) {
    if (is_unknown && (says("'" + word + "'") || says(string_literal(word)))) {
      return complaint;
    }
  }
  return std::nullopt;
}

std::string_view include_hint(std::string_view log) {
  if (!contains(log, "' file not found") && !contains(log, "open source file")) return "";
  return "\nGive the program its own headers with headers=, -I or Program.from_file. There is no "
         "C++ library; on a GPU, <cuda/std/...> stands in for it.";
}

// Whether the source is a torch extension, or launches its kernels itself.
bool has_host_code(const Source& source) {
  constexpr std::array kSigns{"torch/extension.h", "ATen/", "PYBIND11_MODULE", "<<<"};
  return std::ranges::any_of(kSigns, [&](const char* sign) { return contains(source.text, sign); });
}

std::string_view host_code_hint(const Job& job) {
  if (!has_host_code(job.source)) return "";
  return "\nA Program holds only kernels, and this source also has host code. Run it as it is with "
         "ds_jit.cpp_extension.load, or leave out torch's headers and the functions that launch "
         "with <<<>>>, and launch from Python.";
}

}  // namespace

Job Job::make(Source source, std::string kernel, Style style, Backend backend) {
  if (!source.has_all_headers) source.headers.merge(provided_headers(backend));
  const auto prepend = [&](const std::vector<std::string>& flags) {
    source.options.insert(source.options.begin(), flags.begin(), flags.end());
  };
  prepend(own_flags(backend));
  if (!source.has_all_headers && backend == Backend::kCpu) prepend(split(kClangSharingFlags, " "));
  std::string glue = make_glue(kernel, style, backend);
  return {.style = style,
          .backend = backend,
          .source = std::move(source),
          .kernel = std::move(kernel),
          .glue = std::move(glue)};
}

Style Job::style_of(std::string_view glue, const std::string& kernel) {
  if (glue.starts_with("//")) return glue == kCModuleMark ? Style::kCModule : Style::kForeign;
  return contains(glue, "= &" + kernel + ";") ? Style::kPlain : Style::kPortable;
}

Job Job::remade_for(Backend wanted) const {
  Source authors = source;
  const Files provided = provided_headers(backend);
  const bool same_release = std::ranges::all_of(provided, [&](const auto& header) {
    const auto found = source.headers.find(header.first);
    return !header.first.starts_with("ds_jit/") ||
           (found != source.headers.end() && found->second == header.second);
  });
  // The author may have replaced a standard header, which shows only against the same release's.
  std::erase_if(authors.headers, [&](const auto& header) {
    const auto ours = provided.find(header.first);
    return header.first.starts_with("ds_jit/") ||
           (ours != provided.end() && (!same_release || ours->second == header.second));
  });
  drop_own_flags(authors.options, backend);
  return make(std::move(authors), kernel, style, wanted);
}

std::string Job::translation_unit() const {
  const char* prologue = kSignatureHeader;
  for (const char* larger : {kEntryHeader, kProgramHeader}) {
    if (source.headers.contains(larger)) prologue = larger;
  }
  std::string unit = format_text("#include <{}>\n", prologue);
  for (const auto& [name, value] : source.defines) {
    unit += format_text("#define {} {}\n", name, value);
  }
  return unit + format_text("#line 1 {}\n{}\n\n#line 1 \"{}\"\n{}", string_literal(source.name),
                            source.text, kGlueFile, glue);
}

void fail_to_compile(const Job& job, const Target& target, std::string_view log) {
  if (const auto complaint = complaint_about_the_name(job, log)) {
    fail<CompileError>(
        "{} has no kernel named {} ({}); check its spelling and its namespace, and that no #if "
        "leaves it out for {}",
        job.source.name, job.kernel, *complaint, target.name());
  }
  fail<CompileError>("{} in {} does not compile for {}:\n{}{}{}{}", job.kernel, job.source.name,
                     target.name(), trim(log), include_hint(log), host_code_hint(job),
                     style_hint(job));
}

}  // namespace ds_jit::jit
