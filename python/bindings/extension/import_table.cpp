#include "python/bindings/extension/imports.h"
#include "runtime/cpu/adapter.h"

namespace ds_jit::python::extension {

std::vector<runtime::cpu::Import> import_table() {
#define DS_JIT_ADAPT(name, ...) runtime::cpu::adapt<__VA_ARGS__, name>("ds_jit_" #name),
  std::vector<runtime::cpu::Import> all = cpython_table();
  all.insert(all.end(), {DS_JIT_DETAIL_BINDING_IMPORTS(DS_JIT_ADAPT)});
  return all;
}

}  // namespace ds_jit::python::extension
