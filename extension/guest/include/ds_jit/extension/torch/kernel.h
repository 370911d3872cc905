// Makes a C++ function into an operator's kernel, which takes and returns IValues.
#pragma once

#include <ATen/core/ivalue.h>
#include <c10/util/Metaprogramming.h>

#include <functional>

namespace ds_jit::extension {

// Replaces the arguments by the results.
using Kernel = std::function<void(c10::Stack&)>;

// What keeps a parameter's value during a call.
template <class Parameter>
struct Kept {
  explicit Kept(const c10::IValue& given) : value(given.to<Parameter>()) {}
  Parameter& get() { return value; }
  Parameter value;
};

template <class Item>
struct Kept<c10::ArrayRef<Item>> : Kept<std::vector<Item>> {
  using Kept<std::vector<Item>>::Kept;
};

template <class Item>
struct Kept<std::optional<c10::ArrayRef<Item>>> {
  explicit Kept(const c10::IValue& given) : items(given.toOptional<std::vector<Item>>()) {}
  std::optional<c10::ArrayRef<Item>> get() const { return items; }
  std::optional<std::vector<Item>> items;
};

template <class Item>
struct Kept<c10::OptionalArrayRef<Item>> : Kept<std::optional<c10::ArrayRef<Item>>> {
  using Kept<std::optional<c10::ArrayRef<Item>>>::Kept;
};

template <class Given>
std::string schema_type();

template <class... Items>
std::string schema_types(const std::tuple<Items...>* /*type*/, bool with_names) {
  std::string text;
  size_t index = 0;
  for (const std::string& type : std::vector<std::string>{schema_type<Items>()...}) {
    text += (index > 0 ? ", " : "") + type + (with_names ? " _" + std::to_string(index) : "");
    ++index;
  }
  return "(" + text + ")";
}

// The type's name in an operator's schema.
template <class Given>
std::string schema_type() {
  using Type = std::decay_t<Given>;
  if constexpr (kIsA<Type, std::optional>) {
    return schema_type<typename Type::value_type>() + "?";
  } else if constexpr (kIsA<Type, c10::OptionalArrayRef>) {
    return schema_type<decltype(*std::declval<Type>())>() + "?";
  } else if constexpr (kIsList<Type>) {
    return schema_type<typename Type::value_type>() + "[]";
  } else if constexpr (kIsA<Type, std::tuple>) {
    return schema_types(static_cast<const Type*>(nullptr), false);
  } else {
    constexpr const char* kName = std::is_void_v<Type>                            ? "()"
                                  : std::is_same_v<Type, at::Tensor>              ? "Tensor"
                                  : std::is_same_v<Type, at::Scalar>              ? "Scalar"
                                  : std::is_same_v<Type, at::ScalarType>          ? "ScalarType"
                                  : std::is_same_v<Type, at::Layout>              ? "Layout"
                                  : std::is_same_v<Type, at::MemoryFormat>        ? "MemoryFormat"
                                  : std::is_same_v<Type, at::Device>              ? "Device"
                                  : std::is_same_v<Type, at::Generator>           ? "Generator"
                                  : std::is_same_v<Type, at::SymInt>              ? "SymInt"
                                  : std::is_same_v<Type, bool>                    ? "bool"
                                  : std::is_integral_v<Type>                      ? "int"
                                  : std::is_floating_point_v<Type>                ? "float"
                                  : std::is_convertible_v<Type, std::string_view> ? "str"
                                                                                  : nullptr;
    static_assert(kName != nullptr, "an operator cannot take or return this type");
    return kName;
  }
}

template <class Function>
struct KernelOf;

template <class Result, class... Parameters>
struct KernelOf<Result(Parameters...)> {
  template <class Function>
  static Kernel make(Function function) {
    return [function](c10::Stack& stack) mutable {
      TORCH_CHECK(stack.size() == sizeof...(Parameters), "the schema has ", stack.size(),
                  " arguments, and the C++ function has ", sizeof...(Parameters))
      run(function, stack, std::index_sequence_for<Parameters...>());
    };
  }

  static std::string schema() {
    return schema_types(static_cast<const std::tuple<Parameters...>*>(nullptr), true) + " -> " +
           schema_type<Result>();
  }

 private:
  template <class Function, size_t... Index>
  static void run(Function& function, c10::Stack& stack, std::index_sequence<Index...> /*all*/) {
    if constexpr (std::is_void_v<Result>) {
      function(Kept<std::decay_t<Parameters>>(stack[Index]).get()...);
      stack.clear();
    } else {
      c10::IValue result(function(Kept<std::decay_t<Parameters>>(stack[Index]).get()...));
      stack.clear();
      if constexpr (kIsA<Result, std::tuple>) {
        stack = result.toListRef().vec();
      } else {
        stack.push_back(std::move(result));
      }
    }
  }
};

template <class Function>
using KernelFor =
    KernelOf<typename c10::guts::infer_function_traits_t<std::decay_t<Function>>::func_type>;

}  // namespace ds_jit::extension
