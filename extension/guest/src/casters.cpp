// The parts of pybind11's conversions that do not depend on the type.

#include <pybind11/complex.h>
#include <pybind11/stl.h>
#include <pybind11/stl_bind.h>

#include "bound.h"

namespace pybind11::detail {
namespace {

bool has_type_named(handle value, std::initializer_list<std::string_view> names) {
  return std::ranges::contains(names, value.ptr()->ob_type->tp_name);
}

bool is_abstract(handle value, const char* name) {
  return isinstance(value, module_::import("collections.abc").attr(name));
}

// Null, with no error, if Python's function has failed.
object if_possible(PyObject* result) {
  if (result == nullptr) PyErr_Clear();
  return reinterpret_steal<object>(result);
}

// `read` gives -1 when it fails.
template <class Number>
bool read_with(Number (*read)(PyObject*), PyObject* source, Number& number) {
  number = read(source);
  if (number != static_cast<Number>(-1) || PyErr_Occurred() == nullptr) return true;
  PyErr_Clear();
  return false;
}

template <class Whole>
bool load_whole(Whole (*read)(PyObject*), PyObject* source, bool convert, Whole& number) {
  if (source == nullptr) return false;
  if (PyLong_Check(source)) return read_with(read, source, number);
  if (PyFloat_Check(source)) return false;
  object whole = if_possible(PyIndex_Check(source) != 0 ? PyNumber_Index(source) : nullptr);
  if (!whole && convert && PyNumber_Check(source) != 0) whole = if_possible(PyNumber_Long(source));
  return whole && read_with(read, whole.ptr(), number);
}

// It decides between overloads, and pybind11's releases differ in it.
bool takes_int_as_float() {
  static int answer = -1;  // A guarded initialiser could deadlock with the GIL.
  if (answer < 0) answer = helper("pybind11_takes_int_as_float")().cast<int>();
  return answer != 0;
}

const char* encoding_of(size_t unit_size) {
  return unit_size == 1 ? "utf-8" : unit_size == 2 ? "utf-16-le" : "utf-32-le";
}

}  // namespace

bool load_number(handle source, bool convert, long long& number) {
  return load_whole(PyLong_AsLongLong, source.ptr(), convert, number);
}

bool load_number(handle source, bool convert, unsigned long long& number) {
  return load_whole(PyLong_AsUnsignedLongLong, source.ptr(), convert, number);
}

bool load_number(handle source, bool convert, double& number) {
  PyObject* given = source.ptr();
  return given != nullptr &&
         (convert || PyFloat_Check(given) || (PyLong_Check(given) && takes_int_as_float())) &&
         read_with(PyFloat_AsDouble, given, number);
}

bool load_complex(handle source, bool convert, double& real, double& imaginary) {
  if (!source) return false;
  if (!PyComplex_Check(source.ptr())) {
    if (!convert) return takes_int_as_float() && load_number(source, false, real);
    if (!hasattr(source, "__complex__")) return load_number(source, true, real);
  }
  const object number =
      if_possible(PyObject_Vectorcall(&PyComplex_Type.ob_base, &source.ptr(), 1, nullptr));
  if (!number) return false;
  real = PyComplex_RealAsDouble(number.ptr());
  imaginary = PyComplex_ImagAsDouble(number.ptr());
  return true;
}

bool load_bool(handle source, bool convert, bool& truth) {
  if (!source) return false;
  truth = source.ptr() == Py_True;
  if (PyBool_Check(source.ptr())) return true;
  if (!convert && !has_type_named(source, {"numpy.bool", "numpy.bool_"})) return false;
  if (!hasattr(source.get_type(), "__bool__")) return false;  // A length is not enough.
  const object answer = if_possible(to_bool(source.ptr()));
  truth = answer.ptr() == Py_True;
  return static_cast<bool>(answer);
}

bool load_text(handle source, std::string_view& text) {
  if (!source) return false;
  if (PyUnicode_Check(source.ptr())) {
    ssize_t size = 0;
    const char* data = PyUnicode_AsUTF8AndSize(source.ptr(), &size);
    if (data == nullptr) return PyErr_Clear(), false;
    text = {data, static_cast<size_t>(size)};
    return true;
  }
  return (PyBytes_Check(source.ptr()) || PyByteArray_Check(source.ptr())) &&
         (text = text_in(source), true);
}

object encoded(handle source, size_t unit_size) {
  if (!isinstance<str>(source)) return {};
  return if_possible(PyUnicode_AsEncodedString(source.ptr(), encoding_of(unit_size), nullptr));
}

handle decoded(const void* units, size_t count, size_t unit_size) {
  return checked(PyUnicode_Decode(static_cast<const char*>(units),
                                  static_cast<ssize_t>(count * unit_size), encoding_of(unit_size),
                                  nullptr));
}

char32_t only_character(handle text, char32_t highest) {
  if (text.is_none() || len(text) != 1) throw value_error("expected a string of one character");
  const auto code = builtin("ord")(text).cast<uint32_t>();
  if (code > highest) throw value_error("the character does not fit the C++ type");
  return code;
}

bool type_caster<void>::load(handle source, bool /*convert*/) {
  if (!source) return false;
  if (source.is_none()) return true;
  pointer_ = isinstance<capsule>(source) ? reinterpret_borrow<capsule>(source).get_pointer()
                                         : only_value_of(source);
  return pointer_ != nullptr;
}

handle type_caster<void>::cast(const void* pointer, return_value_policy /*policy*/,
                               handle /*parent*/) {
  return pointer == nullptr ? none().release() : capsule(pointer).release();
}

handle tuple_of(std::initializer_list<handle> items) {
  tuple all(items.size());
  ssize_t index = 0;
  for (const handle item : items) PyTuple_SetItem(all.ptr(), index++, item.ptr());
  return std::ranges::contains(items, handle()) ? handle() : all.release();
}

object items_of_sequence(handle source, size_t size) {
  if (!isinstance<sequence>(source) || len(source) != size) return {};
  return owned(PySequence_Tuple(source.ptr()));
}

object items_for_list(handle source, bool convert) {
  PyObject* given = source.ptr();
  if (given == nullptr) return {};
  if (PyList_CheckExact(given) || PyTuple_CheckExact(given)) return owned(PySequence_Tuple(given));
  const bool fits =
      PySequence_Check(given) != 0
          ? !PyUnicode_Check(given) && !PyBytes_Check(given)
          : convert &&
                (PyGen_Check(given) || PyAnySet_Check(given) ||
                 has_type_named(source, {"dict_keys", "dict_values", "dict_items", "map", "zip"}));
  return fits ? owned(PySequence_Tuple(given)) : object();
}

object items_for_set(handle source, bool convert) {
  const bool fits = isinstance<anyset>(source) || (source && convert && is_abstract(source, "Set"));
  return fits ? owned(PySequence_Tuple(source.ptr())) : object();
}

object items_for_map(handle source, bool convert) {
  const bool fits =
      isinstance<dict>(source) ||
      (source && convert && PyMapping_Check(source.ptr()) != 0 && hasattr(source, "items"));
  return fits ? tuple(owned(PyMapping_Items(source.ptr()))) : object();
}

void refuse_cast(handle source, const char* spelling) {
  const std::string given = source ? std::string(str(source.get_type())) : "NULL";
  throw cast_error("Unable to cast Python instance of type " + given + " to C++ type '" +
                   type_spelled(spelling) + "'");
}

object converted(handle result) {
  if (result) return reinterpret_steal<object>(result);
  const std::string why = PyErr_Occurred() != nullptr ? error_already_set().what() : "it is null";
  throw cast_error("Unable to convert an argument to a Python object: " + why);
}

size_t wrapped_index(ssize_t index, size_t size, bool is_gap) {
  const size_t place = index < 0 ? index + size : index;
  if (place >= size + (is_gap ? 1 : 0)) throw index_error();
  return place;
}

std::vector<size_t> indices_in(const slice& part, size_t size) {
  size_t start = 0, stop = 0, step = 0, count = 0;
  if (!part.compute(size, &start, &stop, &step, &count)) throw_python_error();
  std::vector<size_t> indices(count);
  for (size_t& index : indices) index = std::exchange(start, start + step);
  return indices;
}

}  // namespace pybind11::detail
