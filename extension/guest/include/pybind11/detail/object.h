// References to Python's objects, and what can be done with any of them. All of it needs the GIL.
#pragma once

#include <Python.h>
#include <sys/types.h>

#include <iterator>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#define PYBIND11_VERSION_MAJOR 2
#define PYBIND11_VERSION_MINOR 13
#define PYBIND11_VERSION_PATCH 6
#define PYBIND11_VERSION_HEX 0x020D0600
#define PYBIND11_NAMESPACE pybind11
#define PYBIND11_NAMESPACE_BEGIN(name) namespace name {
#define PYBIND11_NAMESPACE_END(name) }
#define PYBIND11_EXPORT
#define PYBIND11_NOINLINE [[gnu::noinline]] inline
#define PYBIND11_TYPE(...) __VA_ARGS__
#define PYBIND11_STRINGIFY(text) #text
#define PYBIND11_TOSTRING(text) PYBIND11_STRINGIFY(text)
#define PYBIND11_CONCAT(first, second) first##second

namespace pybind11 {

using ssize_t = Py_ssize_t;
using size_t = std::size_t;

class handle;
class object;
class iterator;
class str;

enum class return_value_policy : uint8_t {
  automatic,
  automatic_reference,
  take_ownership,
  copy,
  move,
  reference,
  reference_internal,
};

namespace detail {

using std::conditional_t, std::enable_if_t, std::remove_cv_t, std::remove_reference_t;

class accessor;
class args_proxy;

struct pyobject_tag {};
template <class Type>
using is_pyobject = std::is_base_of<pyobject_tag, std::remove_reference_t<Type>>;

[[noreturn]] void throw_python_error();

// Each takes the result of a function of Python's, and throws the error that it stands for.
inline PyObject* checked(PyObject* result) {
  if (result == nullptr) throw_python_error();
  return result;
}
inline ssize_t checked(ssize_t result) {
  if (result < 0) throw_python_error();
  return result;
}

// What handles and accessors share. `Derived` has ptr().
template <class Derived>
class object_api : public pyobject_tag {
 public:
  iterator begin() const;
  iterator end() const;
  accessor operator[](handle key) const;
  accessor operator[](const char* key) const;
  accessor attr(handle name) const;
  accessor attr(const char* name) const;
  accessor doc() const;
  args_proxy operator*() const;
  handle get_type() const;
  int ref_count() const { return static_cast<int>(Py_REFCNT(raw())); }

  // cast.h defines these.
  template <class Item>
  bool contains(Item&& item) const;
  template <return_value_policy Policy = return_value_policy::automatic_reference,
            class... Arguments>
  object operator()(Arguments&&... arguments) const;

  bool is(const object_api& other) const { return raw() == other.raw(); }
  bool is_none() const { return raw() == Py_None; }
  bool equal(const object_api& other) const { return compare(other, Py_EQ); }
  bool not_equal(const object_api& other) const { return compare(other, Py_NE); }
  bool operator<(const object_api& other) const { return compare(other, Py_LT); }
  bool operator<=(const object_api& other) const { return compare(other, Py_LE); }
  bool operator>(const object_api& other) const { return compare(other, Py_GT); }
  bool operator>=(const object_api& other) const { return compare(other, Py_GE); }

  object operator-() const;
  object operator~() const;

  // clang-format off
#define DS_JIT_DETAIL_OBJECT_OPERATORS(apply)                                   \
  apply(+, Add) apply(-, Subtract) apply(*, Multiply) apply(/, TrueDivide)      \
  apply(&, And) apply(|, Or) apply(^, Xor) apply(<<, Lshift) apply(>>, Rshift)
  // clang-format on
#define DS_JIT_DETAIL_DECLARE(sign, name)              \
  object operator sign(const object_api& other) const; \
  object operator sign## = (const object_api& other);
  DS_JIT_DETAIL_OBJECT_OPERATORS(DS_JIT_DETAIL_DECLARE)
#undef DS_JIT_DETAIL_DECLARE

 private:
  PyObject* raw() const { return static_cast<const Derived*>(this)->ptr(); }
  bool compare(const object_api& other, int how) const {
    return checked(PyObject_RichCompareBool(raw(), other.raw(), how)) != 0;
  }
};

}  // namespace detail

// A reference that something else keeps alive.
class handle : public detail::object_api<handle> {
 public:
  handle() = default;
  // A template, so that the index in `list[0]` is no null pointer.
  template <class Pointer, std::enable_if_t<!detail::is_pyobject<Pointer>::value &&
                                                std::is_convertible_v<const Pointer&, PyObject*>,
                                            int> = 0>
  handle(const Pointer& pointer) : m_ptr(pointer) {}

  PyObject* ptr() const { return m_ptr; }
  PyObject*& ptr() { return m_ptr; }
  explicit operator bool() const { return m_ptr != nullptr; }
  bool operator==(const handle& other) const { return m_ptr == other.m_ptr; }
  bool operator!=(const handle& other) const { return m_ptr != other.m_ptr; }

  const handle& inc_ref() const& { return Py_IncRef(m_ptr), *this; }
  const handle& dec_ref() const& { return Py_DecRef(m_ptr), *this; }

  template <class Wanted>
  Wanted cast() const;

 protected:
  PyObject* m_ptr = nullptr;
};

class object : public handle {
 public:
  struct borrowed_t {};
  struct stolen_t {};

  object() = default;
  object(handle other, borrowed_t /*how*/) : handle(other) { inc_ref(); }
  object(handle other, stolen_t /*how*/) : handle(other) {}
  object(const object& other) : handle(other) { inc_ref(); }
  object(object&& other) noexcept : handle(other.release()) {}
  object& operator=(const object& other) { return *this = object(other); }
  object& operator=(object&& other) noexcept {
    const object former(std::exchange(m_ptr, other.release().ptr()), stolen_t());
    return *this;
  }
  ~object() {
    if (m_ptr != nullptr) dec_ref();
  }

  handle release() { return std::exchange(m_ptr, nullptr); }

#define DS_JIT_DETAIL_DEFINE(sign, name)                  \
  object& operator sign## = (const object_api& other) {   \
    return *this = object_api::operator sign## = (other); \
  }
  DS_JIT_DETAIL_OBJECT_OPERATORS(DS_JIT_DETAIL_DEFINE)
#undef DS_JIT_DETAIL_DEFINE
};

template <class Type>
Type reinterpret_borrow(handle reference) {
  return {reference, object::borrowed_t()};
}

template <class Type>
Type reinterpret_steal(handle reference) {
  return {reference, object::stolen_t()};
}

namespace detail {

// Takes over the new reference that a function of Python's gave, or throws its error.
inline object owned(PyObject* result) { return {checked(result), object::stolen_t()}; }

// cast.h defines it.
template <class Type>
object object_or_cast(Type&& value);

// `owner.attr(name)` or `owner[key]`. It is read when it is first used, and may be assigned.
class accessor : public object_api<accessor> {
 public:
  enum class part : uint8_t { attribute, item, of_sequence, of_list, of_tuple };

  accessor(handle owner, part kind, object key, ssize_t index = 0)
      : owner_(owner),
        kept_(kind == part::of_tuple ? handle() : owner, object::borrowed_t()),
        key_(std::move(key)),
        index_(index),
        kind_(kind) {}
  accessor(const accessor&) = default;
  accessor(accessor&&) = default;

  // As in Python, assigning to a variable that holds one leaves the owner as it is.
  void operator=(const accessor& other) && { write(other.read()); }
  void operator=(const accessor& other) & { value_ = other.read(); }
  template <class Type>
  void operator=(Type&& value) && {
    write(detail::object_or_cast(std::forward<Type>(value)));
  }
  template <class Type>
  void operator=(Type&& value) & {
    value_ = detail::object_or_cast(std::forward<Type>(value));
  }

  operator object() const { return read(); }
  PyObject* ptr() const { return read().ptr(); }
  explicit operator bool() const;  // Whether the owner has it.

  template <class Wanted>
  Wanted cast() const {
    return read().cast<Wanted>();
  }

 private:
  const object& read() const;
  void write(handle value);

  handle owner_;
  object kept_;  // The owner, except that a tuple can only be filled while it has one reference.
  object key_;
  ssize_t index_;
  part kind_;
  mutable object value_;
};

// `**keywords` and `*arguments` in a call.
class kwargs_proxy : public handle {
 public:
  explicit kwargs_proxy(handle keywords) : handle(keywords) {}
};
class args_proxy : public handle {
 public:
  explicit args_proxy(handle arguments) : handle(arguments) {}
  kwargs_proxy operator*() const { return kwargs_proxy(*this); }
};

[[noreturn]] void refuse_as(const char* wanted, handle given);

}  // namespace detail

// The members of a class that wraps one of Python's types.
#define PYBIND11_OBJECT_COMMON(Name, Parent, is_one)                                         \
 public:                                                                                     \
  Name(::pybind11::handle other, ::pybind11::object::borrowed_t how) : Parent(other, how) {} \
  Name(::pybind11::handle other, ::pybind11::object::stolen_t how) : Parent(other, how) {}   \
  Name(const ::pybind11::detail::accessor& part) : Name(::pybind11::object(part)) {}         \
  static bool check_(::pybind11::handle other) { return other && is_one(other.ptr()); }

// Any other object is refused.
#define PYBIND11_OBJECT(Name, Parent, is_one)                                             \
  PYBIND11_OBJECT_COMMON(Name, Parent, is_one)                                            \
  Name(const ::pybind11::object& other) : Name(other, ::pybind11::object::borrowed_t()) { \
    if (other && !check_(other)) ::pybind11::detail::refuse_as(#Name, other);             \
  }
#define PYBIND11_OBJECT_DEFAULT(Name, Parent, is_one) \
  PYBIND11_OBJECT(Name, Parent, is_one)               \
  Name() = default;

// Any other object is converted.
#define PYBIND11_OBJECT_CVT(Name, Parent, is_one, convert)                      \
  PYBIND11_OBJECT_COMMON(Name, Parent, is_one)                                  \
  Name(const ::pybind11::object& other)                                         \
      : Name(check_(other) ? other.inc_ref().ptr()                              \
                           : ::pybind11::detail::checked(convert(other.ptr())), \
             ::pybind11::object::stolen_t()) {}

class iterator : public object {
 public:
  using iterator_category = std::input_iterator_tag;
  using difference_type = ssize_t;
  using value_type = handle;
  using reference = const handle;
  using pointer = const handle*;

  PYBIND11_OBJECT_DEFAULT(iterator, object, PyIter_Check)

  static iterator sentinel() { return {}; }

  iterator& operator++();
  iterator operator++(int) {
    item();
    iterator before = *this;
    return ++*this, before;
  }
  reference operator*() const { return item(); }
  pointer operator->() const { return &item(); }
  bool operator==(const iterator& other) const { return item().is(other.item()); }
  bool operator!=(const iterator& other) const { return !item().is(other.item()); }

 private:
  const object& item() const;

  mutable object item_;
  mutable bool has_started_ = false;
};

namespace detail {

template <class Derived>
iterator object_api<Derived>::begin() const {
  return {checked(PyObject_GetIter(raw())), object::stolen_t()};
}
template <class Derived>
iterator object_api<Derived>::end() const {
  return {};
}
template <class Derived>
accessor object_api<Derived>::operator[](handle key) const {
  return {raw(), accessor::part::item, reinterpret_borrow<object>(key)};
}
template <class Derived>
accessor object_api<Derived>::operator[](const char* key) const {
  return {raw(), accessor::part::item, owned(PyUnicode_FromString(key))};
}
template <class Derived>
accessor object_api<Derived>::attr(handle name) const {
  return {raw(), accessor::part::attribute, reinterpret_borrow<object>(name)};
}
template <class Derived>
accessor object_api<Derived>::attr(const char* name) const {
  return {raw(), accessor::part::attribute, owned(PyUnicode_InternFromString(name))};
}
template <class Derived>
accessor object_api<Derived>::doc() const {
  return attr("__doc__");
}
template <class Derived>
args_proxy object_api<Derived>::operator*() const {
  return args_proxy(raw());
}
template <class Derived>
handle object_api<Derived>::get_type() const {
  return &raw()->ob_type->ob_base;
}
template <class Derived>
object object_api<Derived>::operator-() const {
  return owned(PyNumber_Negative(raw()));
}
template <class Derived>
object object_api<Derived>::operator~() const {
  return owned(PyNumber_Invert(raw()));
}

#define DS_JIT_DETAIL_DEFINE(sign, name)                                     \
  template <class Derived>                                                   \
  object object_api<Derived>::operator sign(const object_api& other) const { \
    return owned(PyNumber_##name(raw(), other.raw()));                       \
  }                                                                          \
  template <class Derived>                                                   \
  object object_api<Derived>::operator sign## = (const object_api& other) {  \
    return owned(PyNumber_InPlace##name(raw(), other.raw()));                \
  }
DS_JIT_DETAIL_OBJECT_OPERATORS(DS_JIT_DETAIL_DEFINE)
#undef DS_JIT_DETAIL_DEFINE

// The support library has their code, so no extension spends time on it.
extern template class object_api<handle>;
extern template class object_api<accessor>;

}  // namespace detail
}  // namespace pybind11
