// TORCH_LIBRARY, which registers functions under torch.ops.
#pragma once

#include <ATen/core/enum_tag.h>
#include <ds_jit/extension/torch/kernel.h>

namespace torch {

class CppFunction {
 public:
  template <class Function,
            std::enable_if_t<!std::is_same_v<std::decay_t<Function>, CppFunction>, int> = 0>
  CppFunction(Function function)
      : kernel(ds_jit::extension::KernelFor<Function>::make(std::move(function))),
        infer_schema(ds_jit::extension::KernelFor<Function>::schema) {}

  static CppFunction makeFallthrough() { return {}; }

  ds_jit::extension::Kernel kernel;  // Empty for a fallthrough.
  std::string (*infer_schema)() = nullptr;
  std::optional<c10::DispatchKey> key;

 private:
  CppFunction() = default;
};

inline CppFunction dispatch(c10::DispatchKey key, CppFunction function) {
  function.key = key;
  return function;
}

inline CppFunction dispatch(c10::DeviceType type, CppFunction function) {
  return dispatch(c10::TensorOptions(type).computeDispatchKey(), std::move(function));
}

inline std::string schema(std::string_view text) { return std::string(text); }

class Library {
 public:
  enum Kind { DEF, IMPL, FRAGMENT };
  using Tags = std::vector<at::Tag>;

  Library(Kind kind, std::string name, std::optional<c10::DispatchKey> key, const char* file,
          uint32_t line);

  Library& def(std::string_view schema, const Tags& tags = {});
  template <class Function, std::enable_if_t<!std::is_convertible_v<Function, Tags>, int> = 0>
  Library& def(std::string_view name_or_schema, Function function, const Tags& tags = {}) {
    return define_and_implement(name_or_schema, CppFunction(std::move(function)), tags);
  }

  Library& impl(std::string_view name, CppFunction function);
  // For the stable interface, whose keys come by name.
  Library& impl_for_key(std::string_view name, std::string_view key,
                        ds_jit::extension::Kernel kernel);
  template <class Key>
  Library& impl(std::string_view name, Key key, CppFunction function) {
    return impl(name, dispatch(key, std::move(function)));
  }

  // These only improve a message of torch's.
  Library& set_python_module(const char* /*module*/, const char* /*context*/ = "") { return *this; }
  Library& impl_abstract_pystub(const char* /*module*/, const char* /*context*/ = "") {
    return *this;
  }

 private:
  Library& define_and_implement(std::string_view name_or_schema, CppFunction function,
                                const Tags& tags);

  ds_jit::extension::Held library_;
  std::optional<c10::DispatchKey> key_;
};

// The older way, in which each name has its namespace.
class RegisterOperators {
 public:
  RegisterOperators() = default;
  template <class Function>
  RegisterOperators(std::string_view schema, Function function) {
    op(schema, std::move(function));
  }

  template <class Function>
  RegisterOperators& op(std::string_view schema, Function function) {
    const std::string name(schema.substr(0, schema.find("::")));
    Library(Library::FRAGMENT, name, std::nullopt, __FILE__, __LINE__)
        .def(schema, std::move(function));
    return *this;
  }
};

}  // namespace torch

namespace c10 {
using torch::RegisterOperators;
}

#define DS_JIT_DETAIL_LIBRARY(kind, name, key, variable, unique)                     \
  static void unique(::torch::Library&);                                             \
  [[maybe_unused]] static const bool C10_CONCATENATE(unique, _has_run) = [] {        \
    ::torch::Library library(::torch::Library::kind, name, key, __FILE__, __LINE__); \
    return unique(library), true;                                                    \
  }();                                                                               \
  void unique(::torch::Library& variable)

#define TORCH_LIBRARY(name, variable)                         \
  DS_JIT_DETAIL_LIBRARY(DEF, #name, ::std::nullopt, variable, \
                        C10_ANONYMOUS_VARIABLE(torch_library_))
#define TORCH_LIBRARY_FRAGMENT(name, variable)                     \
  DS_JIT_DETAIL_LIBRARY(FRAGMENT, #name, ::std::nullopt, variable, \
                        C10_ANONYMOUS_VARIABLE(torch_library_))
#define TORCH_LIBRARY_IMPL(name, key, variable)                         \
  DS_JIT_DETAIL_LIBRARY(IMPL, #name, ::c10::DispatchKey::key, variable, \
                        C10_ANONYMOUS_VARIABLE(torch_library_))

#define TORCH_FN(...) (__VA_ARGS__)
#define TORCH_SELECTIVE_NAME(name) name
#define TORCH_SELECTIVE_SCHEMA(schema) schema
