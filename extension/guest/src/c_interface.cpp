// The functions of <Python.h> that cannot be forwarded to Python.

#include <pybind11/pybind11.h>

#include "entry.h"

namespace pybind11 {

namespace {

PyObject* call_c_function(const PyMethodDef& method, PyObject* self, const args& given,
                          const kwargs& keywords) {
  const auto refuse = [&](const char* what) {
    return type_error(method.ml_name + ("() takes " + std::string(what)));
  };
  const auto as = [&]<class... Parameters>(Parameters... arguments) {
    return reinterpret_cast<PyObject* (*)(Parameters...)>(
        reinterpret_cast<void (*)()>(method.ml_meth))(arguments...);
  };
  if (method.ml_flags == (METH_VARARGS | METH_KEYWORDS))
    return as(self, given.ptr(), keywords.empty() ? nullptr : keywords.ptr());
  if (!keywords.empty()) throw refuse("no keyword arguments");
  std::vector<PyObject*> items;
  for (const handle item : given) items.push_back(item.ptr());
  switch (method.ml_flags) {
    case METH_NOARGS:
      if (!items.empty()) throw refuse("no arguments");
      return method.ml_meth(self, nullptr);
    case METH_O:
      if (items.size() != 1) throw refuse("exactly one argument");
      return method.ml_meth(self, items[0]);
    case METH_VARARGS:
      return method.ml_meth(self, given.ptr());
    default:
      return as(self, items.data(), std::ssize(items));
  }
}

// `conversion` is like "%5.2ld".
std::string formatted_piece(const std::string& conversion, va_list arguments) {
  const auto printed = [&](auto value) {
    std::string text(snprintf(nullptr, 0, conversion.c_str(), value), '\0');
    snprintf(text.data(), text.size() + 1, conversion.c_str(), value);
    return text;
  };
  switch (conversion.back()) {
    case '%':
      return "%";
    case 'R':
      return repr(va_arg(arguments, PyObject*));
    case 'S':
    case 'U':
      return str(handle(va_arg(arguments, PyObject*)));
    case 'c':
    case 'd':
    case 'i':
    case 'o':
    case 'p':
    case 's':
    case 'u':
    case 'x':
    case 'X':
      return printed(va_arg(arguments, void*));  // Each is passed in a word of its own.
    default:
      PyErr_SetString(PyExc_SystemError, ("invalid format: " + conversion).c_str());
      throw error_already_set();
  }
}

PyObject* formatted(std::string_view format, va_list arguments) {
  std::string text;
  const auto append_all = [&] {
    for (size_t start = 0; (start = format.find('%')) != std::string_view::npos;) {
      const size_t last =
          std::min(format.find_first_not_of("-.0123456789ljtz", start + 1), format.size() - 1);
      text += format.substr(0, start);
      text += formatted_piece(std::string(format.substr(start, last + 1 - start)), arguments);
      format.remove_prefix(last + 1);
    }
    text += format;
  };
  if (!ds_jit::extension::run_aside(append_all)) return nullptr;
  return PyUnicode_Decode(text.data(), std::ssize(text), "utf-8", "replace");
}

template <class Body>
int status_of(const Body& body) {
  return ds_jit::extension::run_aside(body) ? 0 : -1;
}

}  // namespace
}  // namespace pybind11

// NOLINTBEGIN(modernize-avoid-variadic-functions)
PyObject* PyUnicode_FromFormat(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  PyObject* text = pybind11::formatted(format, arguments);
  va_end(arguments);
  return text;
}

PyObject* PyErr_Format(PyObject* type, const char* format, ...) {
  PyErr_Clear();
  va_list arguments;
  va_start(arguments, format);
  PyObject* text = pybind11::formatted(format, arguments);
  va_end(arguments);
  if (text != nullptr) PyErr_SetObject(type, text);
  Py_DecRef(text);
  return nullptr;
}
// NOLINTEND(modernize-avoid-variadic-functions)

int PyModule_AddFunctions(PyObject* module, PyMethodDef* functions) {
  namespace py = pybind11;
  return py::status_of([&] {
    py::options options;
    options.disable_function_signatures();
    auto owner = py::reinterpret_borrow<py::module_>(module);
    for (const PyMethodDef* each = functions; each != nullptr && each->ml_name != nullptr; ++each) {
      if (each->ml_flags == (METH_FASTCALL | METH_KEYWORDS)) {
        py::pybind11_fail("ds_jit does not support METH_FASTCALL with METH_KEYWORDS");
      }
      const auto call = [method = *each, owner](const py::args& given, const py::kwargs& keywords) {
        return py::detail::owned(py::call_c_function(method, owner.ptr(), given, keywords));
      };
      owner.def(each->ml_name, call, each->ml_doc);
    }
  });
}

PyObject* PyModule_Create(PyModuleDef* definition) {
  auto module = pybind11::reinterpret_steal<pybind11::object>(PyModule_New(definition->m_name));
  const bool has_failed =
      !module || PyModule_AddFunctions(module.ptr(), definition->m_methods) != 0 ||
      (definition->m_doc != nullptr &&
       PyModule_AddStringConstant(module.ptr(), "__doc__", definition->m_doc) != 0);
  return has_failed ? nullptr : module.release().ptr();
}

// It gives the finished module, where Python's gives the definition for the import to finish.
PyObject* PyModuleDef_Init(PyModuleDef* definition) {
  auto module = pybind11::reinterpret_steal<pybind11::object>(PyModule_Create(definition));
  for (const PyModuleDef_Slot* each = definition->m_slots;
       module && each != nullptr && each->slot != 0; ++each) {
    if (each->slot == Py_mod_exec &&
        reinterpret_cast<int (*)(PyObject*)>(each->value)(module.ptr()) != 0)
      return nullptr;
  }
  return module.release().ptr();
}

// It takes over the reference only if it succeeds.
int PyModule_AddObject(PyObject* module, const char* name, PyObject* value) {
  if (value == nullptr || PyObject_SetAttrString(module, name, value) != 0) return -1;
  Py_DecRef(value);
  return 0;
}

int PyModule_AddIntConstant(PyObject* module, const char* name, long value) {
  return PyModule_AddObject(module, name, PyLong_FromLong(value));
}

int PyModule_AddStringConstant(PyObject* module, const char* name, const char* value) {
  return PyModule_AddObject(module, name, PyUnicode_FromString(value));
}
