// References to Python's objects, under pybind11's names.
#pragma once

#include <ds_jit/extension/argument.h>
#include <ds_jit/extension/errors.h>
#include <ds_jit/extension/imports.h>

#include <utility>

namespace pybind11 {

class object;
class attribute;

// A reference that something else keeps alive.
class handle {
 public:
  handle() = default;
  explicit handle(ds_jit::abi::Object* pointer) : pointer_(pointer) {}

  ds_jit::abi::Object* ptr() const { return pointer_; }
  bool is(handle other) const { return pointer_ == other.pointer_; }
  bool is_none() const;
  attribute attr(const char* name) const;

  // casters.h defines these.
  template <class Wanted>
  Wanted cast() const;
  template <class... Arguments>
  object operator()(const Arguments&... arguments) const;

 protected:
  ds_jit::abi::Object* pointer_ = nullptr;
};

class object : public handle {
 public:
  object() = default;
  object(handle borrowed);
  object(const object& other) : object(handle(other)) {}
  object(object&& other) noexcept { std::swap(pointer_, other.pointer_); }
  object& operator=(object other) noexcept {
    std::swap(pointer_, other.pointer_);
    return *this;
  }
  ~object();

  explicit operator bool() const { return pointer_ != nullptr; }

  // Takes over the result of an import, or throws its error.
  static object steal(ds_jit::abi::Result result);
  ds_jit::abi::Object* release() { return std::exchange(pointer_, nullptr); }
};

// A Python exception on its way through C++. It arrives unchanged.
class error_already_set : public c10::Error {
 public:
  explicit error_already_set(object exception);
  const object& value() const { return exception_; }

 private:
  object exception_;
};

using value_error = c10::ValueError;
using type_error = c10::TypeError;
using index_error = c10::IndexError;
using key_error = c10::KeyError;

// Every call into Python takes the GIL for itself.
struct gil_scoped_acquire {};
struct gil_scoped_release {};

}  // namespace pybind11

namespace ds_jit::extension {

using pybind11::handle, pybind11::object;

inline Argument::Argument(const handle& object) : Argument(Kind::kObject, object.ptr(), 0) {}

object make_object(const Argument& value);
object get_attribute(handle owner, const char* name);
object get_item(handle sequence, size_t index);
object call(handle callee, std::initializer_list<Argument> arguments);

// Calls a function of the module ds_jit.cpp_extension._helpers.
object call_helper(const char* name, std::initializer_list<Argument> arguments = {});

}  // namespace ds_jit::extension
