#include <cstring>
#include <exception>

#include "base/error.h"
#include "python/bindings/bindings.h"

namespace ds_jit::python {
namespace {

// A message may quote a path or a source line that is not UTF-8.
void set_error(py::handle type, const std::exception& error) {
  const auto length = static_cast<Py_ssize_t>(std::strlen(error.what()));
  py::set_error(type, py::reinterpret_steal<py::object>(
                          PyUnicode_DecodeUTF8(error.what(), length, "replace")));
}

py::object our_error(const char* name) { return py::module_::import("ds_jit._errors").attr(name); }

void translate(std::exception_ptr thrown) {
  try {
    std::rethrow_exception(std::move(thrown));
  } catch (const TypeError& error) {
    set_error(PyExc_TypeError, error);
  } catch (const ValueError& error) {
    set_error(PyExc_ValueError, error);
  } catch (const CompileError& error) {
    set_error(our_error("CompileError"), error);
  } catch (const CacheMissError& error) {
    set_error(our_error("CacheMissError"), error);
  } catch (const UnavailableError& error) {
    set_error(our_error("UnavailableError"), error);
  } catch (const Error& error) {
    set_error(our_error("Error"), error);
  }
}

}  // namespace

PYBIND11_MODULE(_core, module) {
  py::register_local_exception_translator(translate);
  bind_loader(module);
  bind_program(module);
  bind_ops(module);
}

}  // namespace ds_jit::python
