#include "extension/compile/inductor.h"

#include <algorithm>
#include <utility>

#include "base/format.h"
#include "extension/compile/flags.h"
#include "runtime/loader/compilers.h"

namespace ds_jit::extension {
namespace {

constexpr std::string_view kKernelMark = "// A kernel of Inductor\n";
constexpr const char* kKernelHeader = "#include <ds_jit/inductor/kernel.h>\n";
constexpr const char* kKernelHeaderName = "ds_jit_inductor.cpp";
constexpr const char* kKernelHeaderFile = "ds_jit/inductor.pch";

std::string compile_inductors_kernel(Tools tools, const InstalledTorch& torch, const jit::Job& job,
                                     const jit::Target& target) {
  tools.mount("/torch", torch.folder);
  Options flags = front_end_flags({job.source, false, "-std=c++20", target});
  if (!torch.exports_sleef) {
    flags.push_back(format_text("-I{}/include/ds_jit/inductor/own_sleef", jit::kLibraryRoot));
  }
  flags.emplace_back("-I/torch/include");
  std::ranges::move(tools.system_folders(), std::back_inserter(flags));

  jit::Files files;
  std::string main = kKernelHeader;
  if (tools.keeps_intermediates()) {
    jit::Job headers{
        .source = {.name = "precompiled", .text = std::exchange(main, ""), .options = flags},
        .kernel = "headers",
        .glue = job.glue};
    Options& for_headers = headers.source.options;
    for_headers.insert(for_headers.end(), {"-emit-pch", "-fpch-instantiate-templates"});
    const auto make = [&] {
      return jit::Binary{.bytes = tools.clang(for_headers, {}, kKernelHeader, kKernelHeaderName)};
    };
    files[jit::Clang::main_file(kKernelHeaderName)] = kKernelHeader;
    files[kKernelHeaderFile] = tools.intermediate(headers, target, make).binary;
    flags.insert(flags.end(),
                 {"-include-pch", tools.path_of(kKernelHeaderFile), "-fno-validate-pch"});
  }
  flags.emplace_back("-emit-obj");
  main += format_text(R"(#line 1 "kernel.cpp"
{}
extern "C" const char* {}(const ds_jit::inductor::Argument* arguments) {{
  return ds_jit::inductor::run(kernel, arguments);
}}
)",
                      job.source.text, kInductorEntry);
  return tools.clang(std::move(flags), std::move(files), std::move(main), "kernel.cpp");
}

}  // namespace

jit::Job inductor_job(const Environment& environment, InstalledTorch torch, std::string text,
                      Options options) {
  jit::Job job{
      .style = jit::Style::kForeign,
      .source = {.name = "torch.compile", .text = std::move(text), .options = std::move(options)},
      .kernel = "kernel",
      .glue = format_text("{}{}\n{} {}", kKernelMark, library_digest(environment), torch.identity,
                          torch.exports_sleef)};
  job.own_compiler = compiler_of(
      environment,
      {.name =
           [](const Environment& in) {
             return runtime::clang_of(in.loader().installation()).name();
           },
       .target_for = [](const jit::Machine& machine) { return machine.target; },
       .run =
           [job, torch = std::move(torch)](const Tools& tools, const jit::Target& target) {
             return jit::Binary{.bytes = compile_inductors_kernel(tools, torch, job, target)};
           }});
  return job;
}

std::optional<std::string> torch_identity_of(const jit::Job& job) {
  if (!job.glue.starts_with(kKernelMark) || job.kernel != "kernel") return std::nullopt;
  const std::string last_line = job.glue.substr(job.glue.rfind('\n') + 1);
  return last_line.substr(0, last_line.rfind(' '));
}

}  // namespace ds_jit::extension
