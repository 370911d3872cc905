// Python's exceptions in C++, and C++'s in Python.
#pragma once

#include <pybind11/detail/object.h>

#include <exception>
#include <stdexcept>

namespace pybind11 {

// Takes over Python's current error. It can be copied, described and destroyed without the GIL.
class error_already_set : public std::exception {
 public:
  error_already_set();
  error_already_set(const error_already_set& other);
  error_already_set& operator=(const error_already_set&) = delete;
  ~error_already_set() override;

  const char* what() const noexcept override;
  bool matches(handle type) const { return PyErr_GivenExceptionMatches(value_, type.ptr()) != 0; }
  object type() const { return reinterpret_borrow<object>(handle(value_).get_type()); }
  object value() const { return reinterpret_borrow<object>(value_); }
  object trace() const { return reinterpret_steal<object>(PyException_GetTraceback(value_)); }

  void restore() const;
  void discard_as_unraisable(handle context) const;
  void discard_as_unraisable(const char* context) const;

 private:
  PyObject* value_;
  mutable std::string description_;
};

// Keeps Python's current error aside for a scope.
struct error_scope {
  error_scope() { PyErr_Fetch(&type, &value, &trace); }
  error_scope(const error_scope&) = delete;
  error_scope& operator=(const error_scope&) = delete;
  ~error_scope() { PyErr_Restore(type, value, trace); }

  PyObject *type, *value, *trace;
};

void set_error(handle type, const char* message);
inline void set_error(handle type, handle value) { PyErr_SetObject(type.ptr(), value.ptr()); }

// Each sets an error whose cause is the current one, or the given one.
void raise_from(PyObject* type, const char* message);
void raise_from(error_already_set& cause, PyObject* type, const char* message);

[[noreturn]] void pybind11_fail(const std::string& reason);

class builtin_exception : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
  virtual void set_error() const = 0;
};

#define PYBIND11_RUNTIME_EXCEPTION(name, python_class)                               \
  class name : public ::pybind11::builtin_exception {                                \
   public:                                                                           \
    using builtin_exception::builtin_exception;                                      \
    name() : builtin_exception("") {}                                                \
    void set_error() const override { ::pybind11::set_error(python_class, what()); } \
  };
PYBIND11_RUNTIME_EXCEPTION(attribute_error, PyExc_AttributeError)
PYBIND11_RUNTIME_EXCEPTION(buffer_error, PyExc_BufferError)
PYBIND11_RUNTIME_EXCEPTION(cast_error, PyExc_RuntimeError)
PYBIND11_RUNTIME_EXCEPTION(import_error, PyExc_ImportError)
PYBIND11_RUNTIME_EXCEPTION(index_error, PyExc_IndexError)
PYBIND11_RUNTIME_EXCEPTION(key_error, PyExc_KeyError)
PYBIND11_RUNTIME_EXCEPTION(reference_cast_error, PyExc_RuntimeError)
PYBIND11_RUNTIME_EXCEPTION(stop_iteration, PyExc_StopIteration)
PYBIND11_RUNTIME_EXCEPTION(type_error, PyExc_TypeError)
PYBIND11_RUNTIME_EXCEPTION(value_error, PyExc_ValueError)

// It sets Python's error for the exceptions that it knows, and throws the others.
using ExceptionTranslator = void (*)(std::exception_ptr);

namespace detail {

// Each extension has its own, so the address tells them apart.
[[gnu::visibility("hidden")]] inline char this_extension;

// It serves the functions of one extension, or of all if that is null.
void add_translator(ExceptionTranslator translator, const void* extension);
object make_exception_class(handle scope, const char* name, handle base);

}  // namespace detail

inline void register_exception_translator(ExceptionTranslator translator) {
  detail::add_translator(translator, nullptr);
}

inline void register_local_exception_translator(ExceptionTranslator translator) {
  detail::add_translator(translator, &detail::this_extension);
}

template <class Thrown>
class exception : public object {
 public:
  exception() = default;
  exception(handle scope, const char* name, handle base = PyExc_Exception)
      : object(detail::make_exception_class(scope, name, base)) {}

  void operator()(const char* message) const { set_error(*this, message); }
};

namespace detail {

template <class Thrown>
exception<Thrown>& add_exception(handle scope, const char* name, handle base,
                                 const void* extension) {
  static auto& python_class = *new exception<Thrown>(scope, name, base);
  const auto translate = [](std::exception_ptr error) {
    try {
      std::rethrow_exception(error);
    } catch (const Thrown& thrown) {
      set_error(python_class, thrown.what());
    }
  };
  add_translator(translate, extension);
  return python_class;
}

}  // namespace detail

template <class Thrown>
exception<Thrown>& register_exception(handle scope, const char* name,
                                      handle base = PyExc_Exception) {
  return detail::add_exception<Thrown>(scope, name, base, nullptr);
}

template <class Thrown>
exception<Thrown>& register_local_exception(handle scope, const char* name,
                                            handle base = PyExc_Exception) {
  return detail::add_exception<Thrown>(scope, name, base, &detail::this_extension);
}

}  // namespace pybind11
