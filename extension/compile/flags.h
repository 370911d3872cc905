// The command lines of Clang's passes and of ptxas.
//
// A source's options are those that cpp_extension/_flags.py makes of a project's flags. Those with
// two dashes concern only the device.
#pragma once

#include <string>
#include <string_view>

#include "extension/compile/tools.h"

namespace ds_jit::extension {

inline constexpr std::string_view kRelocatableOption = "--rdc";

// One reading of a source, from its text to unoptimised code.
struct Pass {
  const jit::Source& source;
  bool is_cuda;
  std::string standard;  // "-std=c++17"
  jit::Target target;    // A GPU for the device's pass.
};

// Without an action, such as -emit-obj, and without the folders of headers.
Options front_end_flags(const Pass& pass);

// From the text of IR to bitcode, from bitcode to PTX, and from there to a cubin.
Options assembler_flags(const Options& options, const jit::Target& target);
Options optimiser_flags(const Options& options, const jit::Target& target);
Options ptxas_flags(const Options& options, const jit::Target& target);

// The best target that ptxas has for this GPU. It has a suffix if the options ask for one there.
// Throws UnavailableError if there is none.
jit::Target target_for_gpu(const Options& options, const jit::Machine& gpu);

// The GPU to compile for where none is known: the newest that the options name, or else Hopper.
int likely_gpu(const Options& options);

}  // namespace ds_jit::extension
