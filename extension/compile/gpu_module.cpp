#include "extension/compile/gpu_module.h"

#include <utility>

#include "base/format.h"
#include "base/text.h"
#include "extension/compile/flags.h"

namespace ds_jit::extension {
namespace {

// IR that only names the contents. Linking then brings in what they need, and nothing else.
std::string root_of(const ModuleContents& contents) {
  std::string declarations;
  std::vector<std::string> used;
  for (const std::string& name : contents.kernels) {
    declarations += format_text("declare ptx_kernel void @\"{}\"()\n", name);
    used.push_back(format_text("ptr @\"{}\"", name));
  }
  for (const auto& [name, space] : contents.variables) {
    declarations += format_text("@\"{}\" = external addrspace({}) global i8\n", name, space);
    used.push_back(
        format_text("ptr addrspacecast (ptr addrspace({}) @\"{}\" to ptr)", space, name));
  }
  return format_text("{}@llvm.used = appending global [{} x ptr] [{}], section \"llvm.metadata\"\n",
                     declarations, used.size(), join(used, ", "));
}

}  // namespace

jit::Binary make_module(const Tools& tools, std::span<const std::shared_ptr<const Bitcode>> files,
                        const ModuleContents& contents, const Options& options,
                        const jit::Target& target) {
  Options flags = optimiser_flags(options, target);
  jit::Files inputs;
  for (const auto& file : files) {
    const std::string name = format_text("ds_jit/{}.bc", inputs.size());
    inputs[name] = file->bytes;
    flags.emplace_back(files.size() == 1 ? "-mlink-builtin-bitcode" : "-mlink-bitcode-file");
    flags.push_back(tools.path_of(name));
  }
  flags.insert(flags.end(), {"-mlink-builtin-bitcode", kLibdevice});
  std::string ptx = tools.clang(std::move(flags), std::move(inputs), root_of(contents));

  // PTX is assembled too, so that its errors show here and not in the driver.
  std::string cubin = tools.ptxas(ptxas_flags(options, target), ptx);
  std::string names = join(contents.kernels, " ");
  for (const auto& [name, space] : contents.variables) names += " " + name;
  return {.signature = std::move(names),
          .bytes = std::move(target.kind == jit::Target::Kind::kPtx ? ptx : cubin)};
}

}  // namespace ds_jit::extension
