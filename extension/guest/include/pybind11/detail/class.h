// Binds a C++ class, with its constructors, methods and properties.
#pragma once

#include <pybind11/detail/function.h>

namespace pybind11 {

// What may follow the name of a class.
struct dynamic_attr {};
struct buffer_protocol {};
struct is_final {};
struct multiple_inheritance {};
struct arithmetic {};
struct module_local {
  constexpr explicit module_local(bool value = true) : value(value) {}
  bool value;
};

struct nodelete {
  template <class Type>
  void operator()(Type* /*value*/) const {}
};

namespace detail {

// With `take` false, it only joins an ownership that exists already.
using adopter = ownership (*)(void* value, bool take);
using upcaster = void* (*)(void*);

// Collects the facts about a class, and makes the Python class.
class class_builder {
 public:
  class_builder(cpp_type& type, adopter adopt);

  void add_base(cpp_type& base, upcaster upcast);
  void add_alias(cpp_type& alias);
  void add(const char* text) { doc_ = text; }
  void add(handle base);
  void add(dynamic_attr /*marker*/) { has_dict_ = true; }
  void add(buffer_protocol /*marker*/) { has_buffer_ = true; }
  void add(is_final /*marker*/) { is_final_ = true; }
  void add(module_local given) { is_local_ = given.value; }
  void add(multiple_inheritance /*marker*/) {}
  void add(arithmetic /*marker*/) {}

  object finish(handle scope, const char* name);

 private:
  bound_class* bound_;  // Never freed, like the extension.
  cpp_type* alias_ = nullptr;
  const char* doc_ = nullptr;
  bool has_dict_ = false, has_buffer_ = false, is_final_ = false, is_local_ = false;
};

// What an overload of `owner.name` is added to, or null.
object sibling_in(handle owner, const char* name);
void add_method(handle python_class, const char* name, handle function);
void add_static_method(handle python_class, const char* name, handle function);
// The accessors may be null.
void add_property(handle python_class, const char* name, handle getter, handle setter,
                  bool is_static, const char* doc);
void set_buffer_getter(cpp_type& type, std::function<buffer_info(void*)> getter);
void add_implicit_conversion(cpp_type& to, bool (*accepts)(handle));
ownership deleting(void* value, void (*destroy)(void*));

// The first parameter of a constructor: a Python object that has no `Type` yet.
template <class Type>
struct blank {
  handle self;
};

template <class Type>
class type_caster<blank<Type>> {
 public:
  PYBIND11_TYPE_CASTER(blank<Type>, const_name<Type>());

  bool load(handle source, bool /*convert*/) {
    value.self = source;
    return isinstance<Type>(source);
  }
};

// Each works without the GIL, since a constructor may have a call_guard.
void install_value(handle self, cpp_type& type, void* value);
void install_value(handle self, cpp_type& type, void* value, ownership&& held);
bool is_of_a_subclass(handle self, cpp_type& type);

template <class Type, class... Arguments>
Type* construct(Arguments&&... arguments) {
  if constexpr (std::is_constructible_v<Type, Arguments...>) {
    return new Type(std::forward<Arguments>(arguments)...);
  } else {
    return new Type{std::forward<Arguments>(arguments)...};
  }
}

// Gives the object what a factory made: a value, a pointer or a holder.
template <class Class, class Made>
void install(handle self, Made&& made) {
  using Type = typename Class::type;
  using Alias = typename Class::type_alias;
  using Given = std::decay_t<Made>;
  cpp_type& type = cpp_type_of<Type>;
  if constexpr (std::is_same_v<Type, Given> || std::is_base_of_v<Type, Given>) {
    detail::install<Class>(self, new Given(std::forward<Made>(made)));
  } else {
    Type* value = nullptr;
    if constexpr (std::is_pointer_v<Given>) {
      value = made;
    } else {
      value = holder_helper<Given>::get(made);
    }
    if constexpr (Class::has_alias) {
      if (value != nullptr && is_of_a_subclass(self, type) && !dynamic_cast<Alias*>(value)) {
        if constexpr (std::is_constructible_v<Alias, Type&&> && std::is_pointer_v<Given>) {
          const std::unique_ptr<Type> original(value);
          return detail::install_value(self, type,
                                       static_cast<Type*>(new Alias(std::move(*value))));
        }
        throw type_error("a subclass in Python needs the factory to return the alias class");
      }
    }
    if constexpr (std::is_pointer_v<Given>) {
      detail::install_value(self, type, value);
    } else {
      detail::install_value(self, type, value, detail::ownership_in(std::forward<Made>(made)));
    }
  }
}

// What `def` takes in place of a name. `execute` adds it to the class.
struct definition {};

template <bool AlwaysAlias, class... Parameters>
struct constructor : definition {
  template <class Class, class... Extras>
  void execute(Class& owner, const Extras&... extras) const {
    using Type = typename Class::type;
    const auto initialize = [](blank<Type> target, Parameters... arguments) {
      Type* made = nullptr;
      if constexpr (Class::has_alias) {
        if (AlwaysAlias || std::is_abstract_v<Type> ||
            is_of_a_subclass(target.self, cpp_type_of<Type>)) {
          made =
              detail::construct<typename Class::type_alias>(std::forward<Parameters>(arguments)...);
        }
      }
      if constexpr (!Class::has_alias || !(AlwaysAlias || std::is_abstract_v<Type>)) {
        if (made == nullptr) made = detail::construct<Type>(std::forward<Parameters>(arguments)...);
      }
      detail::install_value(target.self, cpp_type_of<Type>, made);
    };
    owner.def("__init__", initialize, is_constructor(), extras...);
  }
};

// `ForSubclass` makes the object for a subclass in Python.
template <class Make, class ForSubclass, class = signature_of<Make>>
struct factory;
template <class Make, class ForSubclass, class Result, class... Parameters>
struct factory<Make, ForSubclass, Signature<Result, Parameters...>> : definition {
  template <class Class, class... Extras>
  void execute(Class& owner, const Extras&... extras) const {
    using Type = typename Class::type;
    auto initialize = [make = make, for_subclass = for_subclass](blank<Type> target,
                                                                 Parameters... arguments) mutable {
      if constexpr (!std::is_null_pointer_v<ForSubclass>) {
        if (is_of_a_subclass(target.self, cpp_type_of<Type>)) {
          return detail::install<Class>(target.self,
                                        for_subclass(std::forward<Parameters>(arguments)...));
        }
      }
      (void)for_subclass;
      detail::install<Class>(target.self, make(std::forward<Parameters>(arguments)...));
    };
    owner.def("__init__", std::move(initialize), is_constructor(), extras...);
  }

  Make make;
  ForSubclass for_subclass;
};

template <class Get, class Set, class = signature_of<Set>>
struct pickler;
template <class Get, class Set, class Result, class State>
struct pickler<Get, Set, Signature<Result, State>> : definition {
  template <class Class, class... Extras>
  void execute(Class& owner, const Extras&... extras) const {
    auto restore = [set = set](blank<typename Class::type> target, State state) mutable {
      install_state<Class>(target.self, set(std::forward<State>(state)));
    };
    owner.def("__getstate__", get)
        .def("__setstate__", std::move(restore), is_constructor(), extras...);
  }

  template <class Class, class Made>
  static void install_state(handle self, Made made) {
    detail::install<Class>(self, std::move(made));
  }
  template <class Class, class Made, class Attributes, if_python<Attributes> = 0>
  static void install_state(handle self, std::pair<Made, Attributes> made) {
    detail::install<Class>(self, std::move(made.first));
    if (len(made.second) > 0) setattr(self, "__dict__", made.second);
  }

  Get get;
  Set set;
};

// The first of the options that has the role, or the default.
template <template <class> class HasRole, class Default, class... Options>
struct option_among {
  using type = Default;
};
template <template <class> class HasRole, class Default, class First, class... Others>
struct option_among<HasRole, Default, First, Others...> {
  using type = std::conditional_t<HasRole<First>::value, First,
                                  typename option_among<HasRole, Default, Others...>::type>;
};

template <class Type, class = void>
inline constexpr bool shares_from_this = false;
template <class Type>
inline constexpr bool
    shares_from_this<Type, std::void_t<decltype(std::declval<Type&>().weak_from_this())>> = true;

}  // namespace detail

template <class... Parameters>
detail::constructor<false, Parameters...> init() {
  return {};
}
template <class... Parameters>
detail::constructor<true, Parameters...> init_alias() {
  return {};
}
template <class Make, class ForSubclass = std::nullptr_t>
detail::factory<Make, ForSubclass> init(Make make, ForSubclass for_subclass = nullptr) {
  return {{}, std::move(make), std::move(for_subclass)};
}
template <class Get, class Set>
detail::pickler<Get, Set> pickle(Get get, Set set) {
  return {{}, std::move(get), std::move(set)};
}

// The options are bases, a holder and an alias, which is a subclass that calls Python's overrides.
template <class Type, class... Options>
class class_ : public object {
  template <class Option>
  using is_alias = std::is_base_of<Type, Option>;
  template <class Option>
  using is_holder =
      std::bool_constant<!std::is_base_of_v<Option, Type> && !std::is_base_of_v<Type, Option>>;

 public:
  using type = Type;
  using type_alias = typename detail::option_among<is_alias, void, Options...>::type;
  using holder_type =
      typename detail::option_among<is_holder, std::unique_ptr<Type>, Options...>::type;
  static constexpr bool has_alias = !std::is_void_v<type_alias>;

  PYBIND11_OBJECT(class_, object, PyType_Check)

  template <class... Extras>
  class_(handle scope, const char* name, const Extras&... extras) {
    detail::class_builder builder(detail::cpp_type_of<Type>, adopt);
    (add_option<Options>(builder), ...);
    (add_extra(builder, extras), ...);
    object::operator=(builder.finish(scope, name));
  }

  template <class Function, class... Extras>
  class_& def(const char* name, Function&& function, const Extras&... extras) {
    detail::add_method(*this, name,
                       detail::make_function<Type>(
                           std::forward<Function>(function), pybind11::name(name), is_method(*this),
                           sibling(detail::sibling_in(*this, name)), extras...));
    return *this;
  }

  template <class Definition, class... Extras,
            std::enable_if_t<std::is_base_of_v<detail::definition, Definition>, int> = 0>
  class_& def(const Definition& definition, const Extras&... extras) {
    definition.execute(*this, extras...);
    return *this;
  }

  template <class Function, class... Extras>
  class_& def_static(const char* name, Function&& function, const Extras&... extras) {
    detail::add_static_method(
        *this, name,
        detail::make_function(std::forward<Function>(function), pybind11::name(name), scope(*this),
                              sibling(detail::sibling_in(*this, name)), extras...));
    return *this;
  }

  template <class Function>
  class_& def_buffer(Function function) {
    detail::set_buffer_getter(detail::cpp_type_of<Type>, [function](void* self) mutable {
      return std::invoke(function, *static_cast<Type*>(self));
    });
    return *this;
  }

  template <class Getter, class Setter, class... Extras>
  class_& def_property(const char* name, const Getter& getter, const Setter& setter,
                       const Extras&... extras) {
    const is_method method(*this);
    detail::add_property(
        *this, name,
        accessor_for(getter, method, return_value_policy::reference_internal, extras...),
        accessor_for(setter, method, is_setter(), extras...), false, doc_among(extras...));
    return *this;
  }

  template <class Getter, class Setter, class... Extras>
  class_& def_property_static(const char* name, const Getter& getter, const Setter& setter,
                              const Extras&... extras) {
    detail::add_property(*this, name,
                         accessor_for(getter, return_value_policy::reference, extras...),
                         accessor_for(setter, is_setter(), extras...), true, doc_among(extras...));
    return *this;
  }

  template <class Getter, class... Extras>
  class_& def_property_readonly(const char* name, const Getter& getter, const Extras&... extras) {
    return def_property(name, getter, nullptr, extras...);
  }

  template <class Getter, class... Extras>
  class_& def_property_readonly_static(const char* name, const Getter& getter,
                                       const Extras&... extras) {
    return def_property_static(name, getter, nullptr, extras...);
  }

  template <class Field, class Owner, class... Extras>
  class_& def_readwrite(const char* name, Field Owner::* field, const Extras&... extras) {
    return def_property(
        name, [field](const Type& self) -> const Field& { return self.*field; },
        [field](Type& self, const Field& value) { self.*field = value; }, extras...);
  }

  template <class Field, class Owner, class... Extras>
  class_& def_readonly(const char* name, const Field Owner::* field, const Extras&... extras) {
    return def_property_readonly(
        name, [field](const Type& self) -> const Field& { return self.*field; }, extras...);
  }

  template <class Field, class... Extras>
  class_& def_readwrite_static(const char* name, Field* field, const Extras&... extras) {
    return def_property_static(
        name, [field](handle /*owner*/) -> const Field& { return *field; },
        [field](handle /*owner*/, const Field& value) { *field = value; }, extras...);
  }

  template <class Field, class... Extras>
  class_& def_readonly_static(const char* name, const Field* field, const Extras&... extras) {
    return def_property_readonly_static(
        name, [field](handle /*owner*/) -> const Field& { return *field; }, extras...);
  }

 private:
  // A member, since a holder may let only class_ make one from a pointer.
  static detail::ownership adopt(void* erased, bool take) {
    auto* value = static_cast<Type*>(erased);
    if constexpr (detail::shares_from_this<Type>) {
      if (auto shared = value->weak_from_this().lock()) return detail::ownership_in(shared);
    }
    if (!take && !detail::always_construct_holder<holder_type>::value) return {};
    if constexpr (std::is_same_v<holder_type, std::unique_ptr<Type>>) {
      return detail::deleting(value, [](void* doomed) { delete static_cast<Type*>(doomed); });
    } else {
      return detail::ownership_in(holder_type(value));
    }
  }

  template <class Option>
  static void add_option(detail::class_builder& builder) {
    if constexpr (std::is_base_of_v<Option, Type>) {
      builder.add_base(detail::cpp_type_of<Option>, [](void* value) -> void* {
        return static_cast<Option*>(static_cast<Type*>(value));
      });
    } else if constexpr (is_alias<Option>::value) {
      builder.add_alias(detail::cpp_type_of<Option>);
    }
  }

  template <class Extra>
  static void add_extra(detail::class_builder& builder, const Extra& extra) {
    builder.add(extra);
  }
  template <class Base, class... Others>
  static void add_extra(detail::class_builder& builder, const class_<Base, Others...>& /*base*/) {
    add_option<Base>(builder);
  }

  template <class Function, class... Extras>
  static object accessor_for(const Function& function, [[maybe_unused]] const Extras&... extras) {
    if constexpr (std::is_null_pointer_v<Function>) {
      return {};
    } else if constexpr (detail::is_pyobject<Function>::value) {
      return function;
    } else {
      return detail::make_function<Type>(function, extras...);
    }
  }

  template <class... Extras>
  static const char* doc_among(const Extras&... extras) {
    const char* text = nullptr;
    [[maybe_unused]] const auto note = [&](const auto& extra) {
      if constexpr (std::is_convertible_v<decltype(extra), const char*>) text = extra;
    };
    return (note(extras), ..., text);
  }
};

template <class From, class To>
void implicitly_convertible() {
  detail::add_implicit_conversion(detail::cpp_type_of<To>, [](handle source) {
    return detail::make_caster<From>().load(source, false);
  });
}

}  // namespace pybind11
