// ds_jit's pybind11: modules, and with them functions, classes and the basic conversions.
//
// The templates only convert arguments and call. All else is compiled once, in the support library.
#pragma once

#include <pybind11/detail/enum.h>
#include <pybind11/detail/iterators.h>
#include <pybind11/detail/override.h>

#include <array>

namespace pybind11 {

class module_ : public object {
  PYBIND11_OBJECT_DEFAULT(module_, object, PyModule_Check)

  static module_ import(const char* name) {
    return {detail::checked(PyImport_ImportModule(name)), stolen_t()};
  }
  void reload() { *this = detail::owned(PyImport_ReloadModule(m_ptr)); }
  module_ def_submodule(const char* name, const char* doc = nullptr) const;
  void add_object(const char* name, handle value, bool overwrite = false) const;

  template <class Function, class... Extras>
  module_& def(const char* name, Function&& function, const Extras&... extras) {
    setattr(
        *this, name,
        detail::make_function(std::forward<Function>(function), pybind11::name(name), scope(*this),
                              sibling(detail::sibling_in(*this, name)), extras...));
    return *this;
  }
};
using module = module_;

struct mod_gil_not_used {
  explicit mod_gil_not_used(bool /*flag*/ = true) {}
};

}  // namespace pybind11

#define PYBIND11_MODULE(name, variable, ...) \
  extern "C" void ds_jit_define_module([[maybe_unused]] ::pybind11::module_& variable)
