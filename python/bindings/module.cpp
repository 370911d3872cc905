#include <exception>

#include "base/error.h"
#include "jit/nvrtc.h"
#include "python/bindings/core/module_parts.h"
#include "python/bindings/core/python.h"
#include "python/bindings/core/threads.h"
#include "python/bindings/extension/extension.h"
#include "python/bindings/torch/launch.h"
#include "python/bindings/torch/source_shortcuts.h"

namespace ds_jit::python {
namespace {

void set_error(py::handle type, const std::exception& error) {
  py::set_error(type, lenient_text(error.what()));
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
  } catch (const BoundsError& error) {
    set_error(our_error("BoundsError"), error);
  } catch (const jit::UnknownArchitectureError& error) {
    set_error(PyExc_ValueError, error);
  } catch (const UnavailableError& error) {
    set_error(our_error("UnavailableError"), error);
  } catch (const Error& error) {
    set_error(our_error("Error"), error);
  }
}

}  // namespace

PYBIND11_MODULE(_core, module) {
  py::register_local_exception_translator(translate);
  guard_exit_and_forks();
  bind_loader(module);
  bind_includes(module);
  bind_program(module);
  bind_ops(module);
  bind_cache(module);
  bind_prewarm(module);
  bind_extension(module);
  bind_c_module(module);
  bind_source_shortcuts(module);
}

}  // namespace ds_jit::python
