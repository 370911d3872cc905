// Runs one of Clang's passes over a source, on precompiled headers where it can.
#pragma once

#include <string>

#include "extension/compile/flags.h"

namespace ds_jit::extension {

// `action` is such as -emit-obj. Its flags and `files` are for the source alone.
std::string run_pass(const Tools& tools, const Pass& pass, const Options& action,
                     jit::Files files = {});

}  // namespace ds_jit::extension
