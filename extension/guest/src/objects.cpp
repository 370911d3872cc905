// Python's objects and errors, behind <pybind11/pytypes.h>, and calls of its functions.

#include <pybind11/stl.h>

#include <ostream>

#include "entry.h"

namespace pybind11 {
namespace detail {

template class object_api<handle>;
template class object_api<accessor>;

void throw_python_error() { throw error_already_set(); }

void refuse_as(const char* wanted, handle given) {
  throw type_error(std::string("Object of type '") + given.ptr()->ob_type->tp_name +
                   "' is not an instance of '" + wanted + "'");
}

const object& accessor::read() const {
  if (value_) return value_;
  if (!owner_) pybind11_fail("a null pybind11::object has no attributes or items");
  return value_ = owned(kind_ == part::attribute  ? PyObject_GetAttr(owner_.ptr(), key_.ptr())
                        : kind_ == part::item     ? PyObject_GetItem(owner_.ptr(), key_.ptr())
                        : kind_ == part::of_list  ? Py_NewRef(PyList_GetItem(owner_.ptr(), index_))
                        : kind_ == part::of_tuple ? Py_NewRef(PyTuple_GetItem(owner_.ptr(), index_))
                                                  : PySequence_GetItem(owner_.ptr(), index_));
}

void accessor::write(handle value) {
  if (!value && PyErr_Occurred() != nullptr) throw_python_error();  // A cast has failed.
  PyObject* owner = owner_.ptr();
  checked(kind_ == part::attribute  ? PyObject_SetAttr(owner, key_.ptr(), value.ptr())
          : kind_ == part::item     ? PyObject_SetItem(owner, key_.ptr(), value.ptr())
          : kind_ == part::of_list  ? PyList_SetItem(owner, index_, value.inc_ref().ptr())
          : kind_ == part::of_tuple ? PyTuple_SetItem(owner, index_, value.inc_ref().ptr())
                                    : PySequence_SetItem(owner, index_, value.ptr()));
}

accessor::operator bool() const {
  return kind_ == part::attribute ? hasattr(owner_, key_) : owner_.contains(key_);
}

bool is_iterable(PyObject* value) {
  const auto items = reinterpret_steal<object>(PyObject_GetIter(value));
  if (!items) PyErr_Clear();
  return static_cast<bool>(items);
}

PyObject* to_bool(PyObject* value) {
  const int truth = PyObject_IsTrue(value);
  return truth < 0 ? nullptr : PyBool_FromLong(truth);
}

PyObject* to_dict(PyObject* value) {
  return PyObject_Vectorcall(&PyDict_Type.ob_base, &value, 1, nullptr);
}

std::string_view text_in(handle value) {
  ssize_t size = 0;
  char* data = nullptr;
  if (PyUnicode_Check(value.ptr())) {
    data = const_cast<char*>(PyUnicode_AsUTF8AndSize(value.ptr(), &size));
  } else if (PyByteArray_Check(value.ptr())) {
    data = PyByteArray_AsString(value.ptr());
    size = PyByteArray_Size(value.ptr());
  } else {
    PyBytes_AsStringAndSize(value.ptr(), &data, &size);
  }
  if (data == nullptr) throw_python_error();
  return {data, static_cast<size_t>(size)};
}

object call(handle callee, std::initializer_list<object> arguments) {
  static_assert(sizeof(object) == sizeof(PyObject*));
  for (const object& argument : arguments) converted(argument.inc_ref());
  PyObject* result =
      PyObject_Vectorcall(callee.ptr(), reinterpret_cast<PyObject* const*>(arguments.begin()),
                          arguments.size(), nullptr);
  ds_jit::extension::note_that_python_ran();
  return owned(result);
}

object call_builder::call(handle callee) const {
  PyObject* result = PyObject_Call(callee.ptr(), tuple(positional_).ptr(), keywords_.ptr());
  ds_jit::extension::note_that_python_ran();
  return owned(result);
}

void call_builder::add(const arg_v& keyword) {
  if (keyword.name == nullptr) throw type_error("a keyword argument has no name");
  add_keyword(str(keyword.name), keyword.value);
}

void call_builder::add(args_proxy arguments) {
  for (const handle argument : arguments) positional_.append(argument);
}

void call_builder::add(kwargs_proxy keywords) {
  if (!keywords) return;
  for (const auto& [name, value] : dict(reinterpret_borrow<object>(keywords))) {
    add_keyword(name, value);
  }
}

void call_builder::add_keyword(handle name, handle value) {
  if (keywords_.contains(name)) {
    throw type_error("Got multiple values for keyword argument '" + std::string(str(name)) + "'");
  }
  keywords_[name] = value;
}

object builtin(const char* name) { return module_::import("builtins").attr(name); }

object helper(const char* name) { return owned(ds_jit::abi::ds_jit_helper(name)); }

object make_exception_class(handle scope, const char* name, handle base) {
  const std::string full_name = scope.attr("__name__").cast<std::string>() + "." + name;
  object made = owned(PyErr_NewException(full_name.c_str(), base.ptr(), nullptr));
  setattr(scope, name, made);
  return made;
}

}  // namespace detail

const object& iterator::item() const {
  if (m_ptr != nullptr && !std::exchange(has_started_, true)) {
    item_ = reinterpret_steal<object>(PyIter_Next(m_ptr));
    if (!item_ && PyErr_Occurred() != nullptr) detail::throw_python_error();
  }
  return item_;
}

// An iterator that has not been read yet steps to its first item.
iterator& iterator::operator++() {
  has_started_ = false;
  item();
  return *this;
}

error_already_set::error_already_set() {
  if (PyErr_Occurred() == nullptr) {
    pybind11_fail("pybind11::error_already_set was thrown, but Python has no error");
  }
  object type, trace;
  PyErr_Fetch(&type.ptr(), &value_, &trace.ptr());
  PyErr_NormalizeException(&type.ptr(), &value_, &trace.ptr());
  if (trace) PyException_SetTraceback(value_, trace.ptr());
}

error_already_set::error_already_set(const error_already_set& other)
    : std::exception(other), value_(other.value_) {
  ds_jit::abi::ds_jit_retain(value_);
}

error_already_set::~error_already_set() { ds_jit::abi::ds_jit_release(value_); }

// NOLINTNEXTLINE(bugprone-exception-escape): only if memory runs out.
const char* error_already_set::what() const noexcept {
  const gil_scoped_acquire gil;
  if (!description_.empty()) return description_.c_str();
  const error_scope unaffected;
  const auto text = reinterpret_steal<object>(PyObject_Str(value_));
  const auto encoded = reinterpret_steal<object>(
      text ? PyUnicode_AsEncodedString(text.ptr(), "utf-8", "backslashreplace") : nullptr);
  const char* message = encoded ? PyBytes_AsString(encoded.ptr()) : "";
  description_ = value_->ob_type->tp_name + (": " + std::string(message));
  return description_.c_str();
}

void error_already_set::restore() const {
  PyErr_Restore(type().release().ptr(), value().release().ptr(), trace().release().ptr());
}

void error_already_set::discard_as_unraisable(handle context) const {
  restore();
  PyErr_WriteUnraisable(context.ptr());
}

void error_already_set::discard_as_unraisable(const char* context) const {
  discard_as_unraisable(str(context));
}

// A message may quote bytes that are not UTF-8.
void set_error(handle type, const char* message) {
  PyErr_Clear();
  const auto size = static_cast<ssize_t>(strlen(message));
  const auto text = reinterpret_steal<object>(PyUnicode_Decode(message, size, "utf-8", "replace"));
  if (text) set_error(type, text);
}

void raise_from(PyObject* type, const char* message) {
  error_already_set cause;
  raise_from(cause, type, message);
}

void raise_from(error_already_set& cause, PyObject* type, const char* message) {
  set_error(type, message);
  const error_already_set effect;
  PyException_SetCause(effect.value().ptr(), cause.value().release().ptr());
  PyException_SetContext(effect.value().ptr(), cause.value().release().ptr());
  effect.restore();
}

void pybind11_fail(const std::string& reason) { throw std::runtime_error(reason); }

slice::slice(std::optional<ssize_t> start, std::optional<ssize_t> stop, std::optional<ssize_t> step)
    : slice(pybind11::cast(start), pybind11::cast(stop), pybind11::cast(step)) {}

bool slice::compute(ssize_t length, ssize_t* start, ssize_t* stop, ssize_t* step,
                    ssize_t* count) const {
  if (PySlice_Unpack(m_ptr, start, stop, step) != 0) return false;
  *count = PySlice_AdjustIndices(length, start, stop, *step);
  return true;
}

bool slice::compute(size_t length, size_t* start, size_t* stop, size_t* step, size_t* count) const {
  const auto as_signed = [](size_t* number) { return reinterpret_cast<ssize_t*>(number); };
  return compute(static_cast<ssize_t>(length), as_signed(start), as_signed(stop), as_signed(step),
                 as_signed(count));
}

capsule::capsule(const void* pointer, const char* name, void (*destructor)(void*))
    : capsule(
          pointer, name, +[](PyObject* self) {
            ds_jit::extension::finalize([&] {
              if (const auto destroy =
                      reinterpret_cast<void (*)(void*)>(PyCapsule_GetContext(self))) {
                destroy(PyCapsule_GetPointer(self, PyCapsule_GetName(self)));
              }
            });
          }) {
  PyCapsule_SetContext(m_ptr, reinterpret_cast<void*>(destructor));
}

capsule::capsule(void (*destructor)())
    : capsule(
          reinterpret_cast<void*>(destructor),
          +[](void* function) { reinterpret_cast<void (*)()>(function)(); }) {}

object getattr(handle owner, handle name, handle otherwise) {
  if (PyObject* found = PyObject_GetAttr(owner.ptr(), name.ptr())) {
    return reinterpret_steal<object>(found);
  }
  PyErr_Clear();
  return reinterpret_borrow<object>(otherwise);
}

object getattr(handle owner, const char* name, handle otherwise) {
  return getattr(owner, str(name), otherwise);
}

size_t len_hint(handle iterable) {
  const ssize_t size = PyObject_LengthHint(iterable.ptr(), 0);
  if (size < 0) PyErr_Clear();
  return size < 0 ? 0 : size;
}

ssize_t hash(handle value) {
  const ssize_t number = PyObject_Hash(value.ptr());
  if (number == -1) detail::throw_python_error();
  return number;
}

module_ module_::def_submodule(const char* name, const char* doc) const {
  const std::string full_name = attr("__name__").cast<std::string>() + "." + name;
  module_ child = getattr(*this, name, handle());
  if (!child) child = detail::owned(PyModule_New(full_name.c_str()));
  if (doc != nullptr) child.doc() = doc;
  attr(name) = child;
  import("sys").attr("modules")[full_name.c_str()] = child;
  return child;
}

void module_::add_object(const char* name, handle value, bool overwrite) const {
  if (!overwrite && hasattr(*this, name))
    pybind11_fail(std::string("the module already has ") + name);
  attr(name) = value;
}

dict globals() {
  if (PyObject* running = PyEval_GetGlobals()) return reinterpret_borrow<dict>(running);
  return module_::import("__main__").attr("__dict__");
}

std::ostream& operator<<(std::ostream& stream, const handle& value) {
  return stream << detail::text_in(str(value));
}

}  // namespace pybind11
