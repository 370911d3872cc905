// Declares the functions of abi.h for the code that calls them.
#pragma once

#include <extension/abi.h>

namespace ds_jit::abi {

template <class Function>
using Declared = Function;

#define DS_JIT_DETAIL_DECLARE(name, ...) extern "C" Declared<__VA_ARGS__> ds_jit_##name;
DS_JIT_DETAIL_BINDING_IMPORTS(DS_JIT_DETAIL_DECLARE)
DS_JIT_DETAIL_SYSTEM_IMPORTS(DS_JIT_DETAIL_DECLARE)
#undef DS_JIT_DETAIL_DECLARE

}  // namespace ds_jit::abi
