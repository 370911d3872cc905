// The interface of all conversions, and its default: that of a class which class_ has bound.
#pragma once

#include <pybind11/detail/descr.h>
#include <pybind11/pytypes.h>

#include <memory>

namespace pybind11 {

// Gives the address and the type of the whole object.
template <class Type, class = void>
struct polymorphic_type_hook {
  static const void* get(const Type* value, const std::type_info*& whole_type) {
    if constexpr (std::is_polymorphic_v<Type>) {
      whole_type = &typeid(*value);
      return dynamic_cast<const void*>(value);
    }
    return value;
  }
};

namespace detail {

template <class Type>
struct intrinsic_type {
  using type = Type;
};
template <class Type>
struct intrinsic_type<Type*> : intrinsic_type<std::remove_cv_t<Type>> {};
template <class Type>
using intrinsic_t = typename intrinsic_type<std::decay_t<Type>>::type;

// What a caster of the parameter's type is converted to.
template <class Parameter>
using cast_op_type = std::conditional_t<std::is_pointer_v<std::remove_reference_t<Parameter>>,
                                        intrinsic_t<Parameter>*, intrinsic_t<Parameter>&>;
template <class Parameter>
using movable_cast_op_type =
    std::conditional_t<std::is_pointer_v<std::remove_reference_t<Parameter>> ||
                           !std::is_rvalue_reference_v<Parameter>,
                       cast_op_type<Parameter>, intrinsic_t<Parameter>&&>;

// The standard containers claim that they can be copied, whatever they hold.
template <class Type, class = void>
struct is_copy_constructible : std::is_copy_constructible<Type> {};
template <class Type>
struct is_copy_constructible<
    Type, std::enable_if_t<std::is_same_v<typename Type::value_type&, typename Type::reference> &&
                           !std::is_same_v<typename Type::value_type, Type>>>
    : std::conjunction<std::is_copy_constructible<Type>,
                       is_copy_constructible<typename Type::value_type>> {};
template <class First, class Second>
struct is_copy_constructible<std::pair<First, Second>>
    : std::conjunction<is_copy_constructible<First>, is_copy_constructible<Second>> {};

// What keeps a C++ object alive for Python. Every kind of holder is reduced to this.
struct ownership {
  std::shared_ptr<void> owner;                  // Null if the object is only referred to.
  const std::type_info* holder_type = nullptr;  // Set if `owner` points to a custom holder.
};

// A C++ object on its way to Python.
struct outgoing {
  template <class Type>
  explicit outgoing(const Type* value) : type(cpp_type_of<Type>), value(value) {
    if (value != nullptr) whole = polymorphic_type_hook<Type>::get(value, whole_type);
  }

  cpp_type& type;
  const void* value;
  const std::type_info* whole_type = nullptr;
  const void* whole = nullptr;
};

using duplicator = void* (*)(const void*);

// Each gives a new reference, or null with Python's error set.
handle wrap_instance(const outgoing& source, return_value_policy policy, handle parent,
                     duplicator copy, duplicator move);
handle wrap_instance(const outgoing& source, ownership&& held);

// Null unless the type is bound.
handle python_class_of(cpp_type& type);

class type_caster_generic {
 public:
  bool load_as(cpp_type& type, handle source, bool convert);

  void* value = nullptr;  // Null for None.

 protected:
  void* non_null() const;
  // These throw if Python does not own the object in such a way.
  const std::shared_ptr<void>& owner() const;
  std::shared_ptr<void> custom_holder(cpp_type& type, const std::type_info& holder_type,
                                      bool is_intrusive) const;

 private:
  const ownership* held_ = nullptr;
  object converted_;
};

template <class Type>
class type_caster_base : public type_caster_generic {
 public:
  static constexpr descr name = const_name<Type>();

  bool load(handle source, bool convert) { return load_as(cpp_type_of<Type>, source, convert); }

  static handle cast(const Type* source, return_value_policy policy, handle parent) {
    duplicator copy = nullptr, move = nullptr;
    if constexpr (is_copy_constructible<Type>::value) {
      copy = [](const void* from) -> void* { return new Type(*static_cast<const Type*>(from)); };
    }
    if constexpr (std::is_move_constructible_v<Type>) {
      move = [](const void* from) -> void* {
        return new Type(std::move(*static_cast<Type*>(const_cast<void*>(from))));
      };
    }
    return wrap_instance(outgoing(source), policy, parent, copy, move);
  }
  static handle cast(const Type& source, return_value_policy policy, handle parent) {
    const bool is_chosen = policy > return_value_policy::automatic_reference;
    return cast(std::addressof(source), is_chosen ? policy : return_value_policy::copy, parent);
  }
  static handle cast(Type&& source, return_value_policy /*policy*/, handle parent) {
    return cast(std::addressof(source), return_value_policy::move, parent);
  }
  static handle cast(const Type&& source, return_value_policy /*policy*/, handle parent) {
    return cast(std::addressof(source), return_value_policy::move, parent);
  }

  template <class Parameter>
  using cast_op_type = detail::cast_op_type<Parameter>;
  operator Type*() { return static_cast<Type*>(value); }
  operator Type&() { return *static_cast<Type*>(non_null()); }
};

template <class Type, class = void>
class type_caster : public type_caster_base<Type> {};

template <class Type>
using make_caster = type_caster<intrinsic_t<Type>>;

template <class Parameter>
typename make_caster<Parameter>::template cast_op_type<Parameter> cast_op(
    make_caster<Parameter>& caster) {
  return caster.operator typename make_caster<Parameter>::template cast_op_type<Parameter>();
}

template <class Parameter>
typename make_caster<Parameter>::template cast_op_type<Parameter&&> cast_op(
    make_caster<Parameter>&& caster) {
  using Result = typename make_caster<Parameter>::template cast_op_type<Parameter&&>;
  return std::move(caster).operator Result();
}

// Holders.

template <class Holder>
struct holder_helper {
  static auto get(const Holder& holder) { return holder.get(); }
};

// Whether a holder can be made from any pointer, since the object has the count.
template <class Holder>
struct always_construct_holder : std::false_type {};

template <class Holder>
ownership ownership_in(Holder holder) {
  return {std::make_shared<Holder>(std::move(holder)), &typeid(Holder)};
}
template <class Type>
ownership ownership_in(std::shared_ptr<Type> holder) {
  return {std::const_pointer_cast<std::remove_const_t<Type>>(holder)};
}
template <class Type, class Deleter>
ownership ownership_in(std::unique_ptr<Type, Deleter> holder) {
  return detail::ownership_in(std::shared_ptr<Type>(std::move(holder)));
}

template <class Type, class Holder>
struct move_only_holder_caster {
  static constexpr descr name = const_name<std::remove_cv_t<Type>>();

  static handle cast(Holder source, return_value_policy /*policy*/, handle /*parent*/) {
    const outgoing value(holder_helper<Holder>::get(source));
    return wrap_instance(value, detail::ownership_in(std::move(source)));
  }

  template <class Never = void>
  bool load(handle /*source*/, bool /*convert*/) {
    static_assert(!std::is_void_v<Never>, "Python cannot give up an object to an std::unique_ptr");
    return false;
  }
};

template <class Type, class Holder>
class copyable_holder_caster : public move_only_holder_caster<Type, Holder>, type_caster_generic {
 public:
  bool load(handle source, bool convert) {
    cpp_type& type = cpp_type_of<std::remove_cv_t<Type>>;
    if (!load_as(type, source, convert)) return false;
    if (value == nullptr) return true;
    if constexpr (std::is_same_v<Holder, std::shared_ptr<Type>>) {
      holder_ = Holder(owner(), static_cast<Type*>(value));
    } else {
      holder_ = *static_cast<Holder*>(
          custom_holder(type, typeid(Holder), always_construct_holder<Holder>::value).get());
    }
    return true;
  }

  template <class Parameter>
  using cast_op_type = detail::cast_op_type<Parameter>;
  explicit operator Holder*() { return std::addressof(holder_); }
  explicit operator Holder&() { return holder_; }

 private:
  Holder holder_;
};

template <class Type, class Holder>
using type_caster_holder =
    std::conditional_t<std::is_copy_constructible_v<Holder>, copyable_holder_caster<Type, Holder>,
                       move_only_holder_caster<Type, Holder>>;

template <class Type>
class type_caster<std::shared_ptr<Type>>
    : public copyable_holder_caster<Type, std::shared_ptr<Type>> {};
template <class Type, class Deleter>
class type_caster<std::unique_ptr<Type, Deleter>>
    : public move_only_holder_caster<Type, std::unique_ptr<Type, Deleter>> {};

}  // namespace detail

template <class Bound>
handle type::handle_of() {
  const handle found = detail::python_class_of(detail::cpp_type_of<Bound>);
  if (!found) pybind11_fail("pybind11::type::of was given a type that no class_ has bound");
  return found;
}

template <class Type>
bool isinstance(handle value) {
  if constexpr (std::is_same_v<Type, object> || std::is_same_v<Type, handle>) {
    return value.ptr() != nullptr;
  } else if constexpr (std::is_base_of_v<object, Type>) {
    return Type::check_(value);
  } else {
    const handle python_class = detail::python_class_of(detail::cpp_type_of<Type>);
    return python_class && isinstance(value, python_class);
  }
}

}  // namespace pybind11

// The members of a caster that holds a value. The caster adds `load`, and `cast` from a reference.
#define PYBIND11_TYPE_CASTER(Type, python_name)                                                \
 protected:                                                                                    \
  Type value{}; /* NOLINT(readability-redundant-member-init): it may be a number. */           \
                                                                                               \
 public:                                                                                       \
  static constexpr ::pybind11::detail::descr name = python_name;                               \
  template <class Pointee_,                                                                    \
            ::std::enable_if_t<::std::is_same_v<::std::remove_cv_t<Pointee_>, Type>, int> = 0> \
  static ::pybind11::handle cast(Pointee_* source, ::pybind11::return_value_policy policy,     \
                                 ::pybind11::handle parent) {                                  \
    if (source == nullptr) return ::pybind11::none().release();                                \
    if (policy != ::pybind11::return_value_policy::take_ownership) {                           \
      return cast(*source, policy, parent);                                                    \
    }                                                                                          \
    return cast(::std::move(*::std::unique_ptr<Pointee_>(source)), policy, parent);            \
  }                                                                                            \
  operator Type*() { return &value; }                                                          \
  operator Type&() { return value; }                                                           \
  operator Type&&() && { return ::std::move(value); }                                          \
  template <class Parameter_>                                                                  \
  using cast_op_type = ::pybind11::detail::movable_cast_op_type<Parameter_>

#define PYBIND11_DECLARE_HOLDER_TYPE(Type, Holder, ...)                               \
  template <class Type>                                                               \
  struct pybind11::detail::always_construct_holder<Holder>                            \
      : ::std::bool_constant<bool{__VA_ARGS__}> {};                                   \
  template <class Type>                                                               \
  class pybind11::detail::type_caster<                                                \
      Holder, ::std::enable_if_t<!::std::is_same_v<Holder, ::std::shared_ptr<Type>>>> \
      : public ::pybind11::detail::type_caster_holder<Type, Holder> {};

#define PYBIND11_MAKE_OPAQUE(...)                  \
  template <>                                      \
  class pybind11::detail::type_caster<__VA_ARGS__> \
      : public ::pybind11::detail::type_caster_base<__VA_ARGS__> {};
