// References to torch's objects. Unlike pybind11's, they can be used without the GIL.
#pragma once

#include <ds_jit/extension/argument.h>
#include <ds_jit/extension/errors.h>
#include <ds_jit/extension/imports.h>

#include <utility>

namespace ds_jit::extension {

// A reference that something else keeps alive.
class handle {
 public:
  handle() = default;
  explicit handle(ds_jit::abi::Object* pointer) : pointer_(pointer) {}

  ds_jit::abi::Object* ptr() const { return pointer_; }
  bool is(handle other) const { return pointer_ == other.pointer_; }
  bool is_none() const;

  // casters.h defines it.
  template <class Wanted>
  Wanted cast() const;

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
  static object steal(abi::Result result);
  ds_jit::abi::Object* release() { return std::exchange(pointer_, nullptr); }
};

inline Argument::Argument(const handle& object) : Argument(Kind::kObject, object.ptr(), 0) {}

object make_object(const Argument& value);
object get_attribute(handle owner, const char* name);
object get_item(handle sequence, size_t index);
object call(handle callee, std::initializer_list<Argument> arguments);

// Calls a function of the module ds_jit.cpp_extension._helpers.
object call_helper(const char* name, std::initializer_list<Argument> arguments = {});

}  // namespace ds_jit::extension
