// Calls a function of libtorch's that is no operator, where Python would take ten times as long.
#pragma once

#include <ds_jit/extension/host_calls.h>
#include <ds_jit/extension/imports.h>

#include <atomic>
#include <cstdint>
#include <type_traits>

namespace ds_jit::extension {

// The function takes only integers and pointers, and gives at most a byte. Its name holds their
// types, so a release of torch that changes them is served through Python.
class Exported {
 public:
  constexpr explicit Exported(const char* mangled_name) : mangled_name_(mangled_name) {}

  // An error could not be reported once Python has ended.
  bool is_there() {
    if (abi::ds_jit_python_has_ended()) return false;
    if (address_ == nullptr) {
      void* const found = abi::ds_jit_find_exported(mangled_name_);
      address_ = found != nullptr ? found : this;
    }
    return address_ != this;
  }

  template <class Result = void, class... Arguments>
  Result call(Arguments... arguments) {
    abi::DirectCall call;
    call.function = address_;
    call.stack_words = 0;
    [[maybe_unused]] abi::Integer* place = call.integers;
    ((*place++ = word_of(arguments)), ...);
    check(abi::ds_jit_call_directly(&call));
    if constexpr (!std::is_void_v<Result>) {
      static_assert(sizeof(Result) == 1);
      return static_cast<int8_t>(call.integers[0]);  // The rest of the register is undefined.
    }
  }

 private:
  static abi::Integer word_of(abi::Integer number) { return number; }
  static abi::Integer word_of(const void* address) {
    return reinterpret_cast<abi::Integer>(address);
  }

  const char* mangled_name_;
  std::atomic<void*> address_ = nullptr;  // This object's own, if there is no such function.
};

}  // namespace ds_jit::extension
