// pybind11's wrappers of Python's own types.
#pragma once

#include <ds_jit/extension/casters.h>

namespace pybind11 {

// `owner.attr(name)` or `owner[key]`. It is read when it is first used, and may be assigned.
class attribute {
 public:
  attribute(object owner, object key, bool is_item)
      : owner_(std::move(owner)), key_(std::move(key)), is_item_(is_item) {}

  template <class Type>
  void operator=(const Type& value) const {
    ds_jit::extension::call_helper("write_part",
                                   {owner_, key_, is_item_, ds_jit::extension::to_python(value)});
  }

  operator object() const {
    return ds_jit::extension::call_helper("read_part", {owner_, key_, is_item_});
  }
  attribute attr(const char* name) const { return value().attr(name); }
  bool is_none() const { return value().is_none(); }
  template <class Wanted>
  Wanted cast() const {
    return value().cast<Wanted>();
  }
  template <class... Arguments>
  object operator()(const Arguments&... arguments) const {
    return value()(arguments...);
  }

 private:
  object value() const { return operator object(); }

  object owner_, key_;
  bool is_item_;
};

inline size_t len(handle sized) { return sized.attr("__len__")().cast<size_t>(); }

template <const char* Name>
class builtin : public object {
 public:
  builtin() : object(ds_jit::extension::call_helper("make_builtin", {Name})) {}
  template <class Type>
  builtin(const Type& value)
      : object(ds_jit::extension::call_helper("make_builtin",
                                              {Name, ds_jit::extension::to_python(value)})) {}

  static bool is_type_of(handle value) {
    return ds_jit::extension::call_helper("is_builtin", {value, Name}).template cast<bool>();
  }

  size_t size() const { return len(*this); }
  template <class Key>
  attribute operator[](const Key& key) const {
    return {*this, ds_jit::extension::to_python(key), true};
  }
  template <class Key>
  bool contains(const Key& key) const {
    return attr("__contains__")(key).template cast<bool>();
  }
  template <class Item>
  void append(const Item& item) const {
    attr("append")(item);
  }
};

inline constexpr char kDictName[] = "dict", kListName[] = "list", kTupleName[] = "tuple";
using dict = builtin<kDictName>;
using list = builtin<kListName>;
using tuple = builtin<kTupleName>;

inline object none() { return ds_jit::extension::make_object(std::nullopt); }

template <class... Items>
tuple make_tuple(const Items&... items) {
  using namespace ds_jit::extension;
  return make_sequence(ds_jit::abi::Kind::kTuple, {to_python(items)...});
}

template <class... Items>
void print(const Items&... items) {
  ds_jit::extension::call_helper("make_builtin", {"print", ds_jit::extension::to_python(items)...});
}

}  // namespace pybind11

template <>
inline pybind11::object ds_jit::extension::to_python(const pybind11::attribute& value) {
  return value.operator object();
}
