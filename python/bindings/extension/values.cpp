#include "python/bindings/extension/values.h"

namespace ds_jit::python::extension {

py::object take(abi::Result result) {
  if (result.error != nullptr) {
    const auto error = py::reinterpret_steal<py::object>(for_python(result.error));
    py::set_error(py::type::handle_of(error), error);
    throw py::error_already_set();
  }
  if (result.value == nullptr) return py::none();
  return py::reinterpret_steal<py::object>(for_python(result.value));
}

abi::Object* current_exception_for_extension() {
  py::detail::try_translate_exceptions();
  return for_extension(py::object(py::error_already_set().value()).release());
}

py::handle helpers() {
  static const py::module_* instance = nullptr;
  return made_once(instance, [] { return py::module_::import("ds_jit.cpp_extension._helpers"); });
}

}  // namespace ds_jit::python::extension
