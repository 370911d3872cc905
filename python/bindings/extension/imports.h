// Implements abi.h's DS_JIT_DETAIL_BINDING_IMPORTS. None throws.
#pragma once

#include <type_traits>
#include <vector>

#include "extension/abi.h"
#include "runtime/cpu/imports.h"

namespace ds_jit::python::extension {

using namespace abi;

#define DS_JIT_DECLARE_IMPORT(name, ...) std::type_identity_t<__VA_ARGS__> name;
DS_JIT_DETAIL_BINDING_IMPORTS(DS_JIT_DECLARE_IMPORT)

std::vector<runtime::cpu::Import> import_table();
std::vector<runtime::cpu::Import> cpython_table();

}  // namespace ds_jit::python::extension
