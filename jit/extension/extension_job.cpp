#include "jit/extension/extension_job.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "jit/elf_object.h"
#include "jit/extension/halves.h"
#include "jit/extension/stand_ins.h"
#include "jit/kernel_files.h"
#include "jit/options.h"

namespace ds_jit::jit {
namespace {

// Those that decide the binary interface must agree with cmake/extension_library.cmake. Sums are
// not fused with products, since torch's build, for plain x86-64, has no such instruction.
constexpr std::string_view kExtensionFlags =
    "-triple x86_64-unknown-linux-musl -std=c++20 -fgnuc-version=4.2.1 -O2 -vectorize-loops "
    "-vectorize-slp -funroll-loops -ffp-contract=off -fcxx-exceptions -fexceptions "
    "-funwind-tables=2 -femulated-tls -mconstructor-aliases -mrelocation-model pic -pic-level 2 "
    "-disable-red-zone -fstack-clash-protection -w "
    // torch does not optimise unless it is asked to, which hides a missing return.
    "-fno-strict-return "
    // GCC only warns of these.
    "-Wno-c++11-narrowing -Wno-register -Wno-missing-template-arg-list-after-template-kw";

// With a file of device code, even an empty one, Clang registers each kernel under its name.
constexpr std::string_view kCudaHostFlags =
    "-x cuda-cpp-output -aux-triple nvptx64-nvidia-cuda -target-sdk-version=12.0 "
    "-fcuda-include-gpubinary {}/ds_jit/no_device_code";

// Raise it with any change in this folder that gives a source another binary, to change the key.
constexpr int kRevision = 1;

constexpr std::string_view kSystemFolder = "ds_jit/system/";

Job extension_job(Backend backend, Source source, std::string kernel, std::string glue) {
  return with_current_headers({.backend = backend,
                               .source = std::move(source),
                               .kernel = std::move(kernel),
                               .glue = std::string(kExtensionMark) + std::move(glue)});
}

bool is_cuda(const Job& job) { return job.glue.substr(kExtensionMark.size()).starts_with("CUDA"); }

// Ours count as system headers, which is how the output tells the user's code from the rest.
Files files_for(const Source& source, const Files& stand_ins) {
  Files files;
  for (const Files* group : {&source.headers, &stand_ins}) {
    for (const auto& [name, text] : *group) {
      const bool is_ours = group == &stand_ins || name.starts_with("ds_jit/");
      files[is_ours ? std::string(kSystemFolder) + name : name] = text;
    }
  }
  return files;
}

std::string run_clang(const Job& job, const Target& target, const Clang& clang,
                      std::vector<std::string> options, const Files& files, std::string main) {
  const std::string_view root = clang.root();
  const std::string flags =
      format_text("{} -isystem {}/{} -isystem {}/cxx -isystem {}/c", kExtensionFlags, root,
                  kSystemFolder, kLibraryRoot, kLibraryRoot);
  const std::vector<std::string> ours = split(flags, " ");
  options.insert(options.begin(), ours.begin(), ours.end());
  platform::ProcessResult result =
      clang.run(with_one_standard(std::move(options)), files, std::move(main), true);
  if (result.end != platform::ProcessResult::End::kSucceeded) {
    fail_to_compile(job, target, result.errors);
  }
  return std::move(result.output);
}

std::string users_text(const Source& source) {
  return format_text("#line 1 {}\n{}\n\n", string_literal(source.name), source.text);
}

Binary compile_host_code_as(const char* standard, const Job& job, const Target& target,
                            const Clang& clang) {
  const Files files = files_for(job.source, stand_ins_for_host(job.source));
  std::vector<std::string> options{standard, "-target-cpu", target.name()};
  for (std::string option : job.source.options) {
    if (option.starts_with("-m")) {  // As in -mavx2.
      options.emplace_back("-target-feature");
      option = option.starts_with("-mno-") ? option.substr(4) : "+" + option.substr(2);
    }
    options.push_back(std::move(option));
  }
  std::string main = "#include <ds_jit/extension/prelude.h>\n" + standard_includes_for(job.source);
  if (is_cuda(job)) {
    main += "#include <ds_jit/extension/cuda_host.h>\n";
    main += "#include <ds_jit/extension/cuda_language.h>\n";
  }
  main += users_text(job.source);

  if (is_cuda(job)) {
    std::vector<std::string> preprocess = options;
    preprocess.emplace_back("-E");
    const std::string whole = run_clang(job, target, clang, preprocess, files, main);
    try {
      main = host_half(whole);
    } catch (const CompileError& error) {
      fail_to_compile(job, target, error.what());
    }
    const auto flags = split(format_text(kCudaHostFlags, clang.root()), " ");
    options.insert(options.end(), flags.begin(), flags.end());
  }
  const Files unread{{"ds_jit/no_device_code", ""}};
  Binary binary{.bytes =
                    run_clang(job, target, clang, options, is_cuda(job) ? unread : files, main)};
  try {
    const ElfObject within_limits(binary.bytes, ElfObject::Role::kExtension);
  } catch (const CompileError& error) {
    fail_to_compile(job, target, error.what());
  }
  return binary;
}

}  // namespace

Job host_job(Source source, Language language) {
  return extension_job(Backend::kCpu, std::move(source), "host code",
                       language == Language::kCuda ? "CUDA" : "C++");
}

Job kernel_job(Source source, std::string kernel, const std::vector<std::string>& variables) {
  return extension_job(Backend::kCuda, std::move(source), std::move(kernel),
                       "CUDA\n" + join(variables, "\n"));
}

Job with_current_headers(Job job) {
  std::erase_if(job.source.headers, [](auto& file) { return file.first.starts_with("ds_jit/"); });
  job.source.headers.merge(extension_headers(job.backend));
  job.source.headers["ds_jit/extension/method"] = format_text("{} {}", kRevision, kExtensionFlags);
  return job;
}

std::vector<std::string> variables_of(const Job& job) {
  std::vector<std::string> lines = split(job.glue, "\n");
  lines.erase(lines.begin());
  return lines;
}

// torch asks for C++20, which few sources need, and in which libc++ takes twice as long to parse.
Binary compile_host_code(const Job& job, const Target& target, const Clang& clang) {
  const auto is_standard = [](const std::string& option) { return option.starts_with("-std="); };
  try {
    return compile_host_code_as("-std=c++17", job, target, clang);
  } catch (const CompileError& error) {
    const bool is_about_the_text = contains(error.what(), " generated");  // "2 errors generated."
    if (!is_about_the_text || std::ranges::any_of(job.source.options, is_standard)) throw;
  }
  return compile_host_code_as("-std=c++20", job, target, clang);
}

std::string preprocess_for_device(const Job& job, const Target& target, const Clang& clang) {
  std::vector<std::string> options{"-E", format_text("-D__CUDA_ARCH__={}0", target.level)};
  for (const std::string& option : job.source.options) {
    if (option.starts_with("-D") || option.starts_with("-U") || option.starts_with("-std=")) {
      options.push_back(option);
    }
  }
  std::string main = "#include <ds_jit/extension/device_macros.h>\n" + users_text(job.source);
  // NVRTC reads the headers that test these.
  for (const char* name : {"NDEBUG", "__CUDA_NO_HALF_OPERATORS__", "__CUDA_NO_HALF_CONVERSIONS__",
                           "__CUDA_NO_HALF2_OPERATORS__", "__CUDA_NO_BFLOAT16_CONVERSIONS__",
                           "__CUDA_NO_BFLOAT16_OPERATORS__", "__CUDA_NO_BFLOAT162_OPERATORS__"}) {
    main += format_text("#ifdef {0}\n#pragma ds_jit define {0}\n#endif\n", name);
  }
  return run_clang(job, target, clang, options,
                   files_for(job.source, stand_ins_for_device(job.source)), main);
}

void refuse_extension(std::string_view what, std::string_view log) {
  fail<CompileError>(
      "{}:\n{}\nds_jit builds an extension against its own headers for torch, pybind11 and CUDA, "
      "and docs/extensions.md lists what they have. Change the source to use that, or install a "
      "C++ compiler (and the CUDA toolkit, for a .cu file) so that torch can build it.",
      what, trim(log));
}

}  // namespace ds_jit::jit
