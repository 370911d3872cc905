// Takes some kernels and variables out of a file's bitcode, and makes a module of them.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <span>
#include <string>

#include "extension/compile/device_index.h"
#include "extension/compile/tools.h"

namespace ds_jit::extension {

// The unoptimised device code of one file, for one GPU.
struct Bitcode {
  std::string bytes;
  DeviceIndex index;
};

struct ModuleContents {
  std::set<std::string> kernels;
  std::map<std::string, int> variables;  // As in DeviceIndex.
};

// A cubin, or PTX. Its signature names the kernels and the variables. Several files are linked
// whole.
jit::Binary make_module(const Tools& tools, std::span<const std::shared_ptr<const Bitcode>> files,
                        const ModuleContents& contents, const Options& options,
                        const jit::Target& target);

}  // namespace ds_jit::extension
