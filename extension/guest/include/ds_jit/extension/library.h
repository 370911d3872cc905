// TORCH_LIBRARY, which registers functions under torch.ops.
#pragma once

#include <torch/csrc/utils/pybind.h>

namespace ds_jit::extension {

// The type's name in an operator's schema.
template <class Given, class Type = std::decay_t<Given>>
std::string schema_type();

template <class... Items>
std::string schema_results(const std::tuple<Items...>* /*type*/) {
  std::string text;
  ((text += (text.empty() ? "" : ", ") + schema_type<Items>()), ...);
  return "(" + text + ")";
}

template <class Given, class Type>
std::string schema_type() {
  if constexpr (kIs<Type, std::optional>) {
    return schema_type<typename Type::value_type>() + "?";
  } else if constexpr (kIs<Type, std::vector> || kIs<Type, c10::ArrayRef>) {
    return schema_type<typename Type::value_type>() + "[]";
  } else if constexpr (kIs<Type, std::tuple>) {
    return schema_results(static_cast<const Type*>(nullptr));
  } else {
    constexpr const char* name = std::is_void_v<Type>                            ? "()"
                                 : std::is_same_v<Type, at::Tensor>              ? "Tensor"
                                 : std::is_same_v<Type, at::Scalar>              ? "Scalar"
                                 : std::is_same_v<Type, at::ScalarType>          ? "ScalarType"
                                 : std::is_same_v<Type, at::Device>              ? "Device"
                                 : std::is_same_v<Type, bool>                    ? "bool"
                                 : std::is_integral_v<Type>                      ? "int"
                                 : std::is_floating_point_v<Type>                ? "float"
                                 : std::is_convertible_v<Type, std::string_view> ? "str"
                                                                                 : nullptr;
    static_assert(name != nullptr, "an operator cannot take or return this type");
    return name;
  }
}

template <class Result, class... Parameters>
std::string schema_of(pybind11::detail::Signature<Result, Parameters...> /*signature*/) {
  std::string text;
  int index = 0;
  ((text += c10::str(index > 0 ? ", " : "", schema_type<Parameters>(), " _", index), ++index), ...);
  return "(" + text + ") -> " + schema_type<Result>();
}

}  // namespace ds_jit::extension

namespace c10 {

struct DispatchKey {
  constexpr explicit DispatchKey(const char* name) : name(name) {}
  constexpr DispatchKey(DeviceType type)
      : name(type == kCPU    ? "CPU"
             : type == kCUDA ? "CUDA"
                             : "Meta") {}

  static const DispatchKey CPU, CUDA, Meta, Autograd, CompositeExplicitAutograd;
  const char* name;
};
inline constexpr DispatchKey DispatchKey::CPU("CPU"), DispatchKey::CUDA("CUDA"),
    DispatchKey::Meta("Meta"), DispatchKey::Autograd("Autograd"),
    DispatchKey::CompositeExplicitAutograd("CompositeExplicitAutograd");

}  // namespace c10

namespace torch {

template <class Function>
struct Dispatched {
  DispatchKey key;
  Function function;
};

template <class Function>
Dispatched<Function> dispatch(DispatchKey key, Function function) {
  return {key, std::move(function)};
}

class Library {
 public:
  Library(const char* name, const char* kind, const char* key, void (*define)(Library&))
      : library_(ds_jit::extension::call_helper("open_library", {name, kind})), key_(key) {
    define(*this);
  }

  Library& def(std::string_view schema) {
    ds_jit::extension::call_helper("define_operator", {library_, schema});
    return *this;
  }

  template <class Function>
  Library& def(std::string_view schema, Function function) {
    const size_t end_of_name = schema.find('(');
    if (end_of_name == std::string_view::npos) {
      def(std::string(schema) +
          ds_jit::extension::schema_of(pybind11::detail::signature_of<Function>()));
    } else {
      def(schema);
    }
    return impl(schema.substr(0, end_of_name), std::move(function));
  }

  template <class Function>
  Library& impl(std::string_view name, DispatchKey key, Function function) {
    using namespace ds_jit::extension;
    const pybind11::cpp_function callable(std::move(function),
                                          pybind11::name(std::string(name).c_str()));
    call_helper("implement_operator", {library_, name, key.name, handle(callable.ptr())});
    return *this;
  }
  template <class Function>
  Library& impl(std::string_view name, Function function) {
    return impl(name, DispatchKey(key_), std::move(function));
  }
  template <class Function>
  Library& impl(std::string_view name, Dispatched<Function> dispatched) {
    return impl(name, dispatched.key, std::move(dispatched.function));
  }

  // These only improve a message of torch's.
  Library& set_python_module(const char* /*module*/) { return *this; }
  Library& impl_abstract_pystub(const char* /*module*/) { return *this; }

 private:
  ds_jit::extension::object library_;
  const char* key_;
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
    // Never freed, or torch would forget the operator.
    (new Library(name.c_str(), "FRAGMENT", "CompositeImplicitAutograd", [](Library&) {
    }))->def(schema, std::move(function));
    return *this;
  }
};

}  // namespace torch

#define DS_JIT_DETAIL_LIBRARY(name, kind, key, variable, unique)                           \
  static void unique(::torch::Library&);                                                   \
  static const ::torch::Library C10_CONCATENATE(unique, _object)(name, kind, key, unique); \
  void unique(::torch::Library& variable)
#define DS_JIT_DETAIL_UNIQUE C10_CONCATENATE(ds_jit_library_, __COUNTER__)

#define TORCH_LIBRARY(name, variable) \
  DS_JIT_DETAIL_LIBRARY(#name, "DEF", "CompositeImplicitAutograd", variable, DS_JIT_DETAIL_UNIQUE)
#define TORCH_LIBRARY_FRAGMENT(name, variable)                                    \
  DS_JIT_DETAIL_LIBRARY(#name, "FRAGMENT", "CompositeImplicitAutograd", variable, \
                        DS_JIT_DETAIL_UNIQUE)
#define TORCH_LIBRARY_IMPL(name, key, variable) \
  DS_JIT_DETAIL_LIBRARY(#name, "IMPL", #key, variable, DS_JIT_DETAIL_UNIQUE)
#define TORCH_FN(...) (__VA_ARGS__)
#define TORCH_SELECTIVE_NAME(name) name
#define TORCH_SELECTIVE_SCHEMA(schema) schema
