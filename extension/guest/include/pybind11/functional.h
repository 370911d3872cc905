// Converts between std::function and Python's callables.
#pragma once

#include <pybind11/pybind11.h>

namespace pybind11::detail {

// A Python callable that can be called, copied and destroyed without the GIL.
template <class Result, class... Parameters>
class python_callable {
 public:
  explicit python_callable(handle callable) : callable_(callable.inc_ref().ptr()) {}
  python_callable(const python_callable& other) : callable_(other.callable_) {
    ds_jit::abi::ds_jit_retain(callable_);
  }
  python_callable& operator=(const python_callable&) = delete;
  ~python_callable() { ds_jit::abi::ds_jit_release(callable_); }

  Result operator()(Parameters... arguments) const {
    const gil_scoped_acquire gil;
    return handle(callable_)(std::forward<Parameters>(arguments)...).template cast<Result>();
  }

 private:
  PyObject* callable_;
};

template <class Result, class... Parameters>
class type_caster<std::function<Result(Parameters...)>> {
  using Function = std::function<Result(Parameters...)>;
  using Named = std::conditional_t<std::is_void_v<Result>, void_type, Result>;

 public:
  PYBIND11_TYPE_CASTER(Function, descr("Callable[[") + concat(make_caster<Parameters>::name...) +
                                     "], " + make_caster<Named>::name + "]");

  bool load(handle source, bool convert) {
    if (source.is_none()) return convert;
    if (!isinstance<function>(source)) return false;
    value = python_callable<Result, Parameters...>(source);
    return true;
  }

  static handle cast(Function source, return_value_policy policy, handle /*parent*/) {
    return source ? detail::make_function(std::move(source), policy).release() : none().release();
  }
};

}  // namespace pybind11::detail
