// Reaches tensors and operators in libtorch itself, with no Python between and no need of the GIL.
#pragma once

#include <cstdint>
#include <exception>
#include <optional>
#include <string_view>

#include "extension/abi.h"
#include "platform/library.h"
#include "python/bindings/core/python.h"

namespace ds_jit::python::extension {

// From torch 2.10. Each takes the address of an at::Tensor, and gives 0 unless it fails.
// clang-format off
#define DS_JIT_TENSOR_FUNCTIONS(apply)                                           \
  apply(aoti_torch_assign_tensors, int(const void* from, void* to))              \
  apply(aoti_torch_new_uninitialized_tensor, int(void**))                        \
  apply(aoti_torch_get_layout, int(const void*, int*))                           \
  apply(aoti_torch_get_dtype, int(const void*, int*))                            \
  apply(aoti_torch_get_device_type, int(const void*, int*))                      \
  apply(aoti_torch_get_device_index, int(const void*, int*))                     \
  apply(aoti_torch_get_dim, int(const void*, abi::Integer*))                     \
  apply(aoti_torch_get_numel, int(const void*, abi::Integer*))                   \
  apply(aoti_torch_get_storage_offset, int(const void*, abi::Integer*))          \
  apply(aoti_torch_get_sizes, int(const void*, const void**))                    \
  apply(aoti_torch_get_strides, int(const void*, const void**))                  \
  apply(aoti_torch_get_data_ptr, int(const void*, void**))
// clang-format on

class Libtorch {
 public:
  // The first call needs the GIL.
  static const Libtorch& get();

  [[nodiscard]] bool reads_tensors() const { return reads_tensors_; }
  [[nodiscard]] bool calls_operators() const { return wrap_ != nullptr; }
  [[nodiscard]] abi::TensorHandle undefined_tensor() const { return undefined_; }

  // Null if it is missing, and unless calls_operators().
  [[nodiscard]] void* find_exported(const char* mangled_name) const;

  // The rest are for calls_operators().
  [[nodiscard]] PyObject* object_of(const void* tensor) const { return wrap_(tensor); }
  // `parameters` has the types as a demangler spells them, less `const`, `&` and spaces.
  [[nodiscard]] void* find_operator(std::string_view name, std::string_view parameters) const;
  // Returns the Python exception for what the function threw, or null.
  [[nodiscard]] PyObject* call(abi::DirectCall& call) const noexcept;

  DS_JIT_TENSOR_FUNCTIONS(DS_JIT_DECLARE_FUNCTION)

 private:
  Libtorch();
  void find_what_calls_need();
  [[nodiscard]] PyObject* current_exception_for_python() const;

  std::optional<platform::Library> python_;  // A search of it reaches all of torch's libraries.
  bool reads_tensors_ = false;
  abi::TensorHandle undefined_ = nullptr;
  PyObject* (*wrap_)(const void* tensor) = nullptr;
  void (*translate_)(const std::exception_ptr&) = nullptr;
  void* (*exception_globals_)() = nullptr;
};

}  // namespace ds_jit::python::extension
