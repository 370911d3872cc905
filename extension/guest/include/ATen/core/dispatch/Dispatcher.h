// Calls an operator by its name, as an extension's kernel for autograd calls its other kernels.
#pragma once

#include <ATen/core/ivalue.h>

namespace c10 {

template <class Function>
class TypedOperatorHandle;

class OperatorHandle {
 public:
  explicit OperatorHandle(ds_jit::extension::Held function) : function_(std::move(function)) {}

  // Replaces the arguments by the results.
  void callBoxed(Stack* stack) const;

  template <class Function>
  TypedOperatorHandle<Function> typed() const {
    return TypedOperatorHandle<Function>(function_);
  }

 private:
  ds_jit::extension::Held function_;
};

template <class Result, class... Parameters>
class TypedOperatorHandle<Result(Parameters...)> : public OperatorHandle {
 public:
  using OperatorHandle::OperatorHandle;

  Result call(Parameters... arguments) const {
    Stack stack{IValue(arguments)...};
    callBoxed(&stack);
    if constexpr (std::is_reference_v<Result>) {
      // An in-place operator returns its first argument, and any other its last.
      const auto all = std::forward_as_tuple(arguments...);
      constexpr bool kIsFirst = std::is_same_v<decltype(std::get<0>(all)), Result>;
      return std::get<(kIsFirst ? 0 : sizeof...(Parameters) - 1)>(all);
    } else if constexpr (ds_jit::extension::kIsA<Result, std::tuple>) {
      return IValue(std::move(stack), true).to<Result>();
    } else if constexpr (!std::is_void_v<Result>) {
      return stack.at(0).to<Result>();
    }
  }
};

class Dispatcher {
 public:
  static Dispatcher& singleton();
  static OperatorHandle findSchemaOrThrow(const char* name, const char* overload);
};

}  // namespace c10
