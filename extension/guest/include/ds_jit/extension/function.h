// Makes a C++ function callable from Python.
#pragma once

#include <ds_jit/extension/casters.h>

namespace ds_jit::extension {

// One signature of a Python function.
struct Overload {
  // False if the arguments do not fit.
  bool (*invoke)(void* function, abi::Object* const* arguments, bool convert, object& result);
  void* function;
  size_t arity;
  const char* signature;  // Has the C++ types, for messages.

  std::string doc;
  std::vector<std::string> names;  // Empty if the parameters have none.
  std::vector<object> defaults;    // Null for a required one.
  size_t positional = SIZE_MAX;    // How many may be given by position.
};

// Adds the overload to the function `name` of `owner`, or makes that function.
void add_overload(handle owner, const char* name, Overload overload);
object make_function(const char* name, Overload overload);

template <class Result, class... Parameters>
struct Signature {
  template <class Function>
  static bool invoke(void* function, abi::Object* const* arguments, bool convert, object& result) {
    return invoke(*static_cast<Function*>(function), arguments, convert, result,
                  std::index_sequence_for<Parameters...>());
  }

  template <class Function>
  static Overload overload_of(Function function) {
    // Never freed, since an extension is never unloaded.
    return {invoke<Function>, new Function(std::move(function)), sizeof...(Parameters), text()};
  }

 private:
  static const char* text() { return __PRETTY_FUNCTION__; }

  template <size_t Index, class Parameter>
  struct Slot {
    Stored<Parameter> value{};

    // A parameter by value gets a copy, so that a tensor's sizes last until the call ends.
    decltype(auto) passed() {
      constexpr bool is_moved = std::is_rvalue_reference_v<Parameter>;
      return static_cast<std::conditional_t<is_moved, Stored<Parameter>&&, Stored<Parameter>&>>(
          value);
    }
  };

  template <class Function, size_t... Index>
  static bool invoke(Function& function, [[maybe_unused]] abi::Object* const* arguments,
                     [[maybe_unused]] bool convert, object& result,
                     std::index_sequence<Index...> /*indices*/) {
    struct : Slot<Index, Parameters>... {  // It compiles much sooner than an std::tuple.
    } slots;
    if (!(load(handle(arguments[Index]), convert, slots.Slot<Index, Parameters>::value) && ...)) {
      return false;
    }
    if constexpr (std::is_void_v<Result>) {
      function(slots.Slot<Index, Parameters>::passed()...);
    } else {
      result = to_python(function(slots.Slot<Index, Parameters>::passed()...));
    }
    return true;
  }
};

template <class Result, class... Parameters>
Signature<Result, Parameters...> signature_of(Result (*)(Parameters...));
template <class Result, class Lambda, class... Parameters>
Signature<Result, Parameters...> signature_of(Result (Lambda::*)(Parameters...) const);
template <class Result, class Lambda, class... Parameters>
Signature<Result, Parameters...> signature_of(Result (Lambda::*)(Parameters...));
template <class Lambda, class = decltype(&Lambda::operator())>
auto signature_of(const Lambda&) -> decltype(signature_of(&Lambda::operator()));

template <class Function>
using SignatureOf = decltype(signature_of(std::declval<Function>()));

}  // namespace ds_jit::extension
