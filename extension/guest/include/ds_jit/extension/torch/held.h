// A reference to a Python object that any thread may copy or drop, with or without the GIL.
#pragma once

#include <c10/util/python_stub.h>

#include <utility>

namespace ds_jit::extension {

class Held {
 public:
  constexpr Held() = default;
  explicit Held(PyObject* borrowed);
  Held(const Held& other) : Held(other.object_) {}
  Held(Held&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  Held& operator=(Held other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Held();

  PyObject* get() const { return object_; }

 private:
  PyObject* object_ = nullptr;
};

// Stays for its lifetime inside a context manager that torch's side in Python makes.
class Scope {
 public:
  explicit Scope(const char* maker, const char* argument = "");
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope();

 private:
  Held manager_;
};

}  // namespace ds_jit::extension
