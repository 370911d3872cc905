// Reads what the host code of a source registers with CUDA, and what it calls there.
#pragma once

#include <set>
#include <string>
#include <string_view>

#include "jit/elf_object.h"

namespace ds_jit::extension {

// The mangled names that the kernels have on the device.
std::set<std::string> kernels_registered_by(const jit::ElfObject& object);

// Clang gives a kernel's function on the host another name than nvcc does. Empty if there is none.
std::string_view stub_of_kernel(const jit::ElfObject& object, std::string_view mangled_name);

// The undefined symbols that may be functions of CUDA's runtime, its driver or its libraries.
std::set<std::string> cuda_functions_called_by(const jit::ElfObject& object);

bool registers_anything(const jit::ElfObject& object);

}  // namespace ds_jit::extension
