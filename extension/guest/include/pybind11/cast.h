// Converts numbers, text, tuples and Python's own objects, and calls Python's functions.
#pragma once

#include <pybind11/detail/type_caster_base.h>

#include <functional>
#include <tuple>

namespace pybind11 {
namespace detail {

// Each is false if the object is no such value. `convert` lets the object's own methods try.
bool load_number(handle source, bool convert, long long& number);
bool load_number(handle source, bool convert, unsigned long long& number);
bool load_number(handle source, bool convert, double& number);
bool load_bool(handle source, bool convert, bool& truth);
bool load_text(handle source, std::string_view& text);
// The bytes of a str in UTF-16 or UTF-32, or null.
object encoded(handle source, size_t unit_size);
handle decoded(const void* units, size_t count, size_t unit_size);

template <class Type>
inline constexpr bool is_character =
    std::is_same_v<Type, char> || std::is_same_v<Type, wchar_t> || std::is_same_v<Type, char16_t> ||
    std::is_same_v<Type, char32_t>;

template <class Number>
class type_caster<Number, std::enable_if_t<std::is_arithmetic_v<Number> && !is_character<Number>>> {
  static constexpr bool kIsReal = std::is_floating_point_v<Number>;

 public:
  PYBIND11_TYPE_CASTER(Number, kIsReal ? "float" : "int");

  bool load(handle source, bool convert) {
    using Whole = std::conditional_t<std::is_signed_v<Number>, long long, unsigned long long>;
    std::conditional_t<kIsReal, double, Whole> widest;
    if (!load_number(source, convert, widest)) return false;
    value = static_cast<Number>(widest);
    return kIsReal || value == widest;
  }

  static handle cast(Number number, return_value_policy /*policy*/, handle /*parent*/) {
    if constexpr (kIsReal) {
      return PyFloat_FromDouble(static_cast<double>(number));
    } else if constexpr (std::is_signed_v<Number>) {
      return PyLong_FromLongLong(number);
    } else {
      return PyLong_FromUnsignedLongLong(number);
    }
  }
};

template <>
class type_caster<bool> {
 public:
  PYBIND11_TYPE_CASTER(bool, "bool");

  bool load(handle source, bool convert) { return load_bool(source, convert, value); }
  static handle cast(bool truth, return_value_policy /*policy*/, handle /*parent*/) {
    return PyBool_FromLong(truth);
  }
};

struct void_type {};

template <class Nothing>
struct void_caster {
  PYBIND11_TYPE_CASTER(Nothing, "None");

  bool load(handle source, bool /*convert*/) { return source.is_none(); }
  static handle cast(Nothing /*nothing*/, return_value_policy /*policy*/, handle /*parent*/) {
    return none().release();
  }
};
template <>
class type_caster<void_type> : public void_caster<void_type> {};
template <>
class type_caster<std::nullptr_t> : public void_caster<std::nullptr_t> {};

// A void*, which is a capsule in Python.
template <>
class type_caster<void> {
 public:
  static constexpr descr name = "capsule";

  bool load(handle source, bool convert);
  static handle cast(const void* pointer, return_value_policy policy, handle parent);

  template <class Parameter>
  using cast_op_type = void*&;
  explicit operator void*&() { return pointer_; }

 private:
  void* pointer_ = nullptr;
};

template <class Text, bool IsView = false>
struct string_caster {
  using Unit = typename Text::value_type;
  PYBIND11_TYPE_CASTER(Text, "str");

  bool load(handle source, bool /*convert*/) {
    std::string_view units;
    if constexpr (sizeof(Unit) > 1) source = encoded_ = encoded(source, sizeof(Unit));
    if (!load_text(source, units)) return false;
    value = Text(reinterpret_cast<const Unit*>(units.data()), units.size() / sizeof(Unit));
    return true;
  }

  static handle cast(const Text& text, return_value_policy /*policy*/, handle /*parent*/) {
    return decoded(text.data(), text.size(), sizeof(Unit));
  }

 private:
  object encoded_;
};
template <class Unit, class Traits, class Allocator>
class type_caster<std::basic_string<Unit, Traits, Allocator>>
    : public string_caster<std::basic_string<Unit, Traits, Allocator>> {};
template <class Unit, class Traits>
class type_caster<std::basic_string_view<Unit, Traits>>
    : public string_caster<std::basic_string_view<Unit, Traits>, true> {};

// The code of the one character of a text. Null stands for None.
char32_t only_character(handle text, char32_t highest);

// A character, or a pointer to a text.
template <class Unit>
class type_caster<Unit, std::enable_if_t<is_character<Unit>>> {
 public:
  static constexpr descr name = "str";

  bool load(handle source, bool convert) {
    source_ = reinterpret_borrow<object>(source);
    return source.is_none() ? convert : text_.load(source, convert);
  }

  static handle cast(const Unit* text, return_value_policy /*policy*/, handle /*parent*/) {
    if (text == nullptr) return none().release();
    return decoded(text, std::char_traits<Unit>::length(text), sizeof(Unit));
  }
  static handle cast(Unit letter, return_value_policy /*policy*/, handle /*parent*/) {
    const char32_t code = static_cast<std::make_unsigned_t<Unit>>(letter);
    return decoded(&code, 1, sizeof(code));
  }

  template <class Parameter>
  using cast_op_type = detail::cast_op_type<Parameter>;
  explicit operator Unit*() {
    return source_.is_none() ? nullptr : cast_op<std::basic_string<Unit>&>(text_).data();
  }
  explicit operator Unit&() {
    const auto highest = static_cast<std::make_unsigned_t<Unit>>(-1);
    return letter_ = static_cast<Unit>(only_character(source_, highest));
  }

 private:
  object source_;
  make_caster<std::basic_string<Unit>> text_;
  Unit letter_ = 0;
};

template <class Wrapper>
struct handle_type_name {
  static constexpr descr name = "object";
};
#define DS_JIT_DETAIL_NAME(Wrapper, python_name) \
  template <>                                    \
  struct handle_type_name<Wrapper> {             \
    static constexpr descr name = python_name;   \
  };
DS_JIT_DETAIL_NAME(bool_, "bool")
DS_JIT_DETAIL_NAME(buffer, "Buffer")
DS_JIT_DETAIL_NAME(bytes, "bytes")
DS_JIT_DETAIL_NAME(dict, "dict")
DS_JIT_DETAIL_NAME(float_, "float")
DS_JIT_DETAIL_NAME(function, "Callable")
DS_JIT_DETAIL_NAME(int_, "int")
DS_JIT_DETAIL_NAME(iterable, "Iterable")
DS_JIT_DETAIL_NAME(iterator, "Iterator")
DS_JIT_DETAIL_NAME(list, "list")
DS_JIT_DETAIL_NAME(none, "None")
DS_JIT_DETAIL_NAME(sequence, "Sequence")
DS_JIT_DETAIL_NAME(set, "set")
DS_JIT_DETAIL_NAME(slice, "slice")
DS_JIT_DETAIL_NAME(str, "str")
DS_JIT_DETAIL_NAME(tuple, "tuple")
#undef DS_JIT_DETAIL_NAME

template <class Wrapper>
struct pyobject_caster {
  PYBIND11_TYPE_CASTER(Wrapper, handle_type_name<Wrapper>::name);

  pyobject_caster() : value(wrapping(handle())) {}
  bool load(handle source, bool /*convert*/) {
    return isinstance<Wrapper>(source) && (value = wrapping(source), true);
  }
  static handle cast(const Wrapper& source, return_value_policy /*policy*/, handle /*parent*/) {
    return Py_NewRef(source.ptr());
  }

 private:
  static Wrapper wrapping(handle source) {
    if constexpr (std::is_same_v<Wrapper, handle>) {
      return source;
    } else {
      return reinterpret_borrow<Wrapper>(source);
    }
  }
};
template <class Wrapper>
class type_caster<Wrapper, std::enable_if_t<is_pyobject<Wrapper>::value>>
    : public pyobject_caster<Wrapper> {};

template <class Type>
class type_caster<std::reference_wrapper<Type>> {
 public:
  static constexpr descr name = make_caster<Type>::name;

  bool load(handle source, bool convert) { return referent_.load(source, convert); }
  static handle cast(std::reference_wrapper<Type> source, return_value_policy policy,
                     handle parent) {
    const bool is_chosen = policy > return_value_policy::take_ownership;
    return make_caster<Type>::cast(&source.get(),
                                   is_chosen ? policy : return_value_policy::reference, parent);
  }

  template <class Parameter>
  using cast_op_type = std::reference_wrapper<Type>;
  explicit operator std::reference_wrapper<Type>() { return cast_op<Type&>(referent_); }

 private:
  make_caster<Type> referent_;
};

// Several casters. It compiles much sooner than an std::tuple of them.
template <size_t Index, class Type>
struct caster_slot {
  make_caster<Type> caster;
};
template <class Indices, class... Types>
struct caster_slots;
template <size_t... Index, class... Types>
struct caster_slots<std::index_sequence<Index...>, Types...> : caster_slot<Index, Types>... {};

// Takes over the items. It is null if any of them is.
handle tuple_of(std::initializer_list<handle> items);
// The items of a sequence of that size as a tuple, or null.
object items_of_sequence(handle source, size_t size);

template <class Tuple, class Indices, class... Items>
class tuple_caster;
template <class Tuple, size_t... Index, class... Items>
class tuple_caster<Tuple, std::index_sequence<Index...>, Items...> {
 public:
  static constexpr descr name = descr("tuple[") + concat(make_caster<Items>::name...) + "]";

  bool load(handle source, [[maybe_unused]] bool convert) {
    items_ = items_of_sequence(source, sizeof...(Items));
    return items_ && (casters_.caster_slot<Index, Items>::caster.load(
                          PyTuple_GetItem(items_.ptr(), Index), convert) &&
                      ...);
  }

  template <class Given>
  static handle cast(Given&& source, [[maybe_unused]] return_value_policy policy,
                     [[maybe_unused]] handle parent) {
    if constexpr (std::is_pointer_v<std::decay_t<Given>>) {
      if (source == nullptr) return none().release();
      if (policy != return_value_policy::take_ownership) return cast(*source, policy, parent);
      return cast(std::move(*std::unique_ptr<const Tuple>(source)), policy, parent);
    } else {
      // NOLINTBEGIN(bugprone-use-after-move): each takes only its own item.
      return tuple_of({make_caster<Items>::cast(std::get<Index>(std::forward<Given>(source)),
                                                policy, parent)...});
      // NOLINTEND(bugprone-use-after-move)
    }
  }

  template <class Parameter>
  using cast_op_type = Tuple;
  explicit operator Tuple() {
    return Tuple(cast_op<Items>(std::move(casters_.caster_slot<Index, Items>::caster))...);
  }

 private:
  object items_;
  caster_slots<std::index_sequence<Index...>, Items...> casters_;
};
template <class First, class Second>
class type_caster<std::pair<First, Second>>
    : public tuple_caster<std::pair<First, Second>, std::index_sequence<0, 1>, First, Second> {};
template <class... Items>
class type_caster<std::tuple<Items...>>
    : public tuple_caster<std::tuple<Items...>, std::index_sequence_for<Items...>, Items...> {};

[[noreturn]] void refuse_cast(handle source, const char* spelling);
// Takes over what a caster gave, or throws cast_error.
object converted(handle result);

template <class Wanted>
make_caster<Wanted> load_type(handle source) {
  make_caster<Wanted> caster;
  if (!caster.load(source, true)) refuse_cast(source, spelling_of<Wanted>());
  return caster;
}

template <class Type>
object to_python(Type&& value, return_value_policy policy, handle parent = handle()) {
  if constexpr (is_pyobject<Type>::value) {
    return reinterpret_borrow<object>(value.ptr());
  } else if constexpr (std::is_same_v<std::decay_t<Type>, PyObject*>) {
    return reinterpret_borrow<object>(value);
  } else {
    return converted(make_caster<Type>::cast(std::forward<Type>(value), policy, parent));
  }
}

template <class Type>
object object_or_cast(Type&& value) {
  return detail::to_python(std::forward<Type>(value), return_value_policy::automatic_reference);
}

}  // namespace detail

template <class Wanted>
Wanted cast(const handle& source) {
  if constexpr (std::is_void_v<Wanted>) {
    return;
  } else if constexpr (std::is_same_v<Wanted, PyObject*>) {
    return source.inc_ref().ptr();
  } else if constexpr (detail::is_pyobject<Wanted>::value) {
    return Wanted(reinterpret_borrow<object>(source));
  } else {
    static_assert(!(std::is_reference_v<Wanted> || std::is_pointer_v<Wanted>) ||
                      std::is_base_of_v<detail::type_caster_generic, detail::make_caster<Wanted>> ||
                      std::is_void_v<detail::intrinsic_t<Wanted>>,
                  "the result of this cast would refer to a temporary; cast to a value");
    return detail::cast_op<Wanted>(detail::load_type<Wanted>(source));
  }
}

template <class Wanted>
Wanted cast(const detail::accessor& source) {
  return source.cast<Wanted>();
}

template <class Type, std::enable_if_t<!detail::is_pyobject<Type>::value, int> = 0>
object cast(Type&& value, return_value_policy policy = return_value_policy::automatic_reference,
            handle parent = handle()) {
  return reinterpret_steal<object>(
      detail::make_caster<Type>::cast(std::forward<Type>(value), policy, parent));
}

template <class Wanted>
Wanted handle::cast() const {
  return pybind11::cast<Wanted>(*this);
}

template <return_value_policy Policy = return_value_policy::automatic_reference, class... Items>
tuple make_tuple(Items&&... items) {
  object made[] = {detail::to_python(std::forward<Items>(items), Policy)..., object()};
  tuple all(sizeof...(Items));
  for (size_t index = 0; index != sizeof...(Items); ++index) all[index] = made[index];
  return all;
}

struct arg_v;

struct arg {
  constexpr explicit arg(const char* name = nullptr) : name(name) {}

  template <class Type>
  arg_v operator=(Type&& value) const;
  arg& noconvert(bool flag = true) { return flag_noconvert = flag, *this; }
  arg& none(bool flag = true) { return flag_none = flag, *this; }

  const char* name;
  bool flag_noconvert = false, flag_none = true;
};

// A parameter with a default, or a keyword argument.
struct arg_v : arg {
  template <class Type>
  arg_v(const arg& parameter, Type&& value, const char* description = nullptr)
      : arg(parameter),
        value(detail::to_python(std::forward<Type>(value), return_value_policy::automatic)),
        descr(description) {}
  template <class Type>
  arg_v(const char* name, Type&& value, const char* description = nullptr)
      : arg_v(arg(name), std::forward<Type>(value), description) {}

  arg_v& noconvert(bool flag = true) { return arg::noconvert(flag), *this; }
  arg_v& none(bool flag = true) { return arg::none(flag), *this; }

  object value;
  const char* descr;
};

template <class Type>
arg_v arg::operator=(Type&& value) const {
  return {*this, std::forward<Type>(value)};
}

inline namespace literals {
constexpr arg operator""_a(const char* name, size_t /*size*/) { return arg(name); }
}  // namespace literals

namespace detail {

// The arguments of a call that has keywords, or unpacks something.
class call_builder {
 public:
  template <class Given>
  void add(Given&& given, return_value_policy policy) {
    if constexpr (is_keyword<Given> || std::is_same_v<std::decay_t<Given>, args_proxy>) {
      add(given);
    } else {
      positional_.append(detail::to_python(std::forward<Given>(given), policy));
    }
  }
  object call(handle callee) const;

 private:
  void add(const arg_v& keyword);
  void add(args_proxy arguments);
  void add(kwargs_proxy keywords);
  void add_keyword(handle name, handle value);

  list positional_;
  dict keywords_;
};

object call(handle callee, std::initializer_list<object> arguments);

template <class Derived>
template <return_value_policy Policy, class... Arguments>
object object_api<Derived>::operator()(Arguments&&... arguments) const {
  if constexpr (((is_keyword<Arguments> || std::is_same_v<std::decay_t<Arguments>, args_proxy>) ||
                 ...)) {
    call_builder builder;
    (builder.add(std::forward<Arguments>(arguments), Policy), ...);
    return builder.call(raw());
  } else {
    return call(raw(), {detail::to_python(std::forward<Arguments>(arguments), Policy)...});
  }
}

template <class Derived>
template <class Item>
bool object_api<Derived>::contains(Item&& item) const {
  return checked(PySequence_Contains(raw(),
                                     detail::object_or_cast(std::forward<Item>(item)).ptr())) != 0;
}

object builtin(const char* name);
// A function of the module ds_jit.cpp_extension._helpers.
object helper(const char* name);

}  // namespace detail

template <return_value_policy Policy = return_value_policy::automatic_reference, class... Items>
void print(Items&&... items) {
  detail::builtin("print").operator()<Policy>(std::forward<Items>(items)...);
}

}  // namespace pybind11
