// Makes a C++ function callable from Python.
#pragma once

#include <pybind11/cast.h>

namespace pybind11 {

// What may follow the function in a `def`.

struct name {
  explicit name(const char* value) : value(value) {}
  const char* value;
};
struct doc {
  explicit doc(const char* value) : value(value) {}
  const char* value;
};
struct scope {
  explicit scope(handle value) : value(value) {}
  handle value;
};
struct is_method {
  explicit is_method(handle python_class) : python_class(python_class) {}
  handle python_class;
};
// The function that it adds an overload to.
struct sibling {
  explicit sibling(handle value) : value(value) {}
  handle value;
};
struct is_operator {};
struct is_setter {};
struct prepend {};
struct kw_only {};
struct pos_only {};
template <size_t Nurse, size_t Patient>
struct keep_alive {};
template <class... Guards>
struct call_guard {};

namespace detail {

struct overload;
struct is_constructor {};

struct function_call {
  void* function;
  PyObject* const* arguments;
  const bool* may_convert;
  return_value_policy policy;
  handle parent;
  const overload* keeper;  // Null unless it has a keep_alive.
};

// Gives a new reference, null with Python's error set, or this if the arguments do not fit.
using invoker = PyObject* (*)(const function_call&);
#define PYBIND11_TRY_NEXT_OVERLOAD (reinterpret_cast<PyObject*>(1))

struct signature_facts {
  const descr* const* types;  // The result's, and then the parameters'.
  int arity;
  int args_place, kwargs_place;  // Those of pybind11::args and kwargs, or -1.
};

// Collects the facts about one overload, and makes the Python function.
class function_builder {
 public:
  // A function without a `destroy` is only freed.
  function_builder(invoker invoke, void* function, void (*destroy)(void*),
                   const signature_facts& signature, const void* extension);
  function_builder(const function_builder&) = delete;
  function_builder& operator=(const function_builder&) = delete;
  ~function_builder();

  void add(const char* text);
  void add(const pybind11::doc& text) { add(text.value); }
  void add(const pybind11::name& given);
  void add(const pybind11::scope& given);
  void add(const is_method& given);
  void add(const sibling& given);
  void add(return_value_policy policy);
  void add(const arg& parameter);
  void add(const arg_v& parameter);
  void add(is_operator marker);
  void add(is_setter /*marker*/) {}
  void add(is_constructor marker);
  void add(prepend marker);
  void add(kw_only marker);
  void add(pos_only marker);
  template <size_t Nurse, size_t Patient>
  void add(keep_alive<Nurse, Patient> /*marker*/) {
    add_keep_alive(Nurse, Patient);
  }
  template <class... Guards>
  void add(call_guard<Guards...> /*marker*/) {}

  object finish();

 private:
  void add_keep_alive(size_t nurse, size_t patient);

  overload* overload_;
  handle sibling_;
};

void keep_alive_impl(handle nurse, handle patient);
// Applies those of its keep_alives that do not involve the result.
void keep_arguments_alive(const function_call& call);

template <class... Guards>
struct guards {};
template <class First, class... Others>
struct guards<First, Others...> {
  First first{};
  guards<Others...> others{};
};

template <class... Extras>
struct guards_among {
  using type = guards<>;
};
template <class First, class... Others>
struct guards_among<First, Others...> : guards_among<Others...> {};
template <class... Guards, class... Others>
struct guards_among<call_guard<Guards...>, Others...> {
  using type = guards<Guards...>;
};

template <class Wanted, class... Parameters>
constexpr int place_of() {
  int place = 0;
  const bool is_found =
      ((std::is_same_v<Wanted, intrinsic_t<Parameters>> || (++place, false)) || ...);
  return is_found ? place : -1;
}

template <class Method, class Self, class... Arguments>
decltype(auto) call_method(Method method, Self& self, Arguments&&... arguments) {
  return (self.*method)(std::forward<Arguments>(arguments)...);
}

template <class Function, class Guards, class Indices, class Result, class... Parameters>
struct caller;
template <class Function, class Guards, size_t... Index, class Result, class... Parameters>
struct caller<Function, Guards, std::index_sequence<Index...>, Result, Parameters...> {
  using casters = caster_slots<std::index_sequence<Index...>, Parameters...>;

  static PyObject* invoke(const function_call& call) {
    casters loaded;
    if (!(loaded.caster_slot<Index, Parameters>::caster.load(call.arguments[Index],
                                                             call.may_convert[Index]) &&
          ...)) {
      return PYBIND11_TRY_NEXT_OVERLOAD;
    }
    if (call.keeper != nullptr) keep_arguments_alive(call);
    Function& function = *static_cast<Function*>(call.function);
    if constexpr (std::is_void_v<Result>) {
      run(function, loaded);
      return Py_NewRef(Py_None);
    } else if constexpr (std::is_same_v<Result, accessor>) {
      return Py_NewRef(run(function, loaded).ptr());
    } else {
      return make_caster<Result>::cast(run(function, loaded), call.policy, call.parent).ptr();
    }
  }

  static Result run(Function& function, [[maybe_unused]] casters& loaded) {
    [[maybe_unused]] Guards guarding{};
    if constexpr (std::is_member_function_pointer_v<Function>) {
      return static_cast<Result>(detail::call_method(
          function,
          cast_op<Parameters>(std::move(loaded.caster_slot<Index, Parameters>::caster))...));
    } else {
      return static_cast<Result>(function(
          cast_op<Parameters>(std::move(loaded.caster_slot<Index, Parameters>::caster))...));
    }
  }
};

template <class Result, class... Parameters>
struct Signature {
  template <class Function, class... Extras>
  using caller = detail::caller<
      Function, typename guards_among<Extras...>::type, std::index_sequence_for<Parameters...>,
      std::conditional_t<(std::is_same_v<Extras, is_setter> || ...), void, Result>, Parameters...>;

  using named_result =
      std::conditional_t<std::is_void_v<Result>, void_type,
                         std::conditional_t<std::is_same_v<Result, accessor>, object, Result>>;
  static constexpr const descr* types[] = {&make_caster<named_result>::name,
                                           &make_caster<Parameters>::name...};
  static constexpr signature_facts facts{types, sizeof...(Parameters),
                                         place_of<args, Parameters...>(),
                                         place_of<kwargs, Parameters...>()};
};

// `type` is how a function is called. A method gets its object first, as a `Self` unless that is
// void, since the class that declares it need not be bound.
template <class Function, class Self>
struct signature_traits {
  using type = typename signature_traits<decltype(&Function::operator()), void>::without_object;
};
template <class Result, class... Parameters, bool IsNoexcept, class Self>
struct signature_traits<Result (*)(Parameters...) noexcept(IsNoexcept), Self> {
  using type = Signature<Result, Parameters...>;
};
#define DS_JIT_DETAIL_METHOD(qualifiers)                                                    \
  template <class Result, class Class, class... Parameters, bool IsNoexcept, class Self>    \
  struct signature_traits<Result (Class::*)(Parameters...) qualifiers noexcept(IsNoexcept), \
                          Self> {                                                           \
    using Object = std::conditional_t<std::is_base_of_v<Class, Self>, Self, Class>;         \
    using type = Signature<Result, Object&, Parameters...>;                                 \
    using without_object = Signature<Result, Parameters...>;                                \
  };
DS_JIT_DETAIL_METHOD()
DS_JIT_DETAIL_METHOD(const)
DS_JIT_DETAIL_METHOD(&)
DS_JIT_DETAIL_METHOD(const&)
#undef DS_JIT_DETAIL_METHOD

template <class Function, class Self = void>
using signature_of = typename signature_traits<std::decay_t<Function>, Self>::type;

template <class Self = void, class Given, class... Extras>
object make_function(Given&& given, const Extras&... extras) {
  using Function = std::decay_t<Given>;
  using signature = signature_of<Function, Self>;
  using caller = typename signature::template caller<Function, Extras...>;
  void (*destroy)(void*) = nullptr;
  if constexpr (!std::is_trivially_destructible_v<Function> || alignof(Function) > 16) {
    destroy = [](void* function) { delete static_cast<Function*>(function); };
  }
  function_builder builder(caller::invoke,
                           static_cast<void*>(new Function(std::forward<Given>(given))), destroy,
                           signature::facts, &this_extension);
  (builder.add(extras), ...);
  return builder.finish();
}

template <class... Parameters>
struct overload_cast_impl {
  template <class Result>
  constexpr auto operator()(Result (*function)(Parameters...)) const {
    return function;
  }
  template <class Result, class Class>
  constexpr auto operator()(Result (Class::*method)(Parameters...),
                            std::false_type /*is_const*/ = {}) const {
    return method;
  }
  template <class Result, class Class>
  constexpr auto operator()(Result (Class::*method)(Parameters...) const,
                            std::true_type /*is_const*/) const {
    return method;
  }
};

}  // namespace detail

template <class... Parameters>
inline constexpr detail::overload_cast_impl<Parameters...> overload_cast{};
inline constexpr std::true_type const_{};

class cpp_function : public function {
 public:
  using function::function;
  cpp_function() = default;
  cpp_function(std::nullptr_t /*nothing*/) {}
  template <class Function, class... Extras,
            std::enable_if_t<!detail::is_pyobject<Function>::value, int> = 0>
  cpp_function(Function&& callable, const Extras&... extras)
      : function(detail::make_function(std::forward<Function>(callable), extras...).release(),
                 stolen_t()) {}

  object name() const { return attr("__name__"); }
};

// Chooses for a scope what the docstrings of new functions hold.
class options {
 public:
  options() : before_(current()) {}
  options(const options&) = delete;
  options& operator=(const options&) = delete;
  ~options() { current() = before_; }

  options& enable_function_signatures() { return current().signatures = true, *this; }
  options& disable_function_signatures() { return current().signatures = false, *this; }
  options& enable_user_defined_docstrings() { return current().texts = true, *this; }
  options& disable_user_defined_docstrings() { return current().texts = false, *this; }
  static bool show_function_signatures() { return current().signatures; }
  static bool show_user_defined_docstrings() { return current().texts; }

 private:
  struct choices {
    bool signatures, texts;
  };
  static choices& current();

  choices before_;
};

}  // namespace pybind11
