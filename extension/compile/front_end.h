// Runs one of Clang's passes over a source, on precompiled headers where it can.
#pragma once

#include <string>

#include "extension/compile/flags.h"
#include "runtime/loader/manifest.h"

namespace ds_jit::extension {

// torch has asked for each of these, and neither accepts all that the other does.
Options standards_to_try(const Options& options);

// `action` is such as -emit-obj. Its flags and `files` are for the source alone.
std::string run_pass(const Tools& tools, const Pass& pass, const Options& action,
                     jit::Files files = {});

// Does only the precompiling for that.
void precompile_for(const Tools& tools, const Pass& pass);

runtime::Preprocessor preprocessor_of(const Environment& environment, bool is_cuda);

}  // namespace ds_jit::extension
