#pragma once

#include <pybind11/pybind11.h>

#include <complex>

namespace pybind11 {

template <class Real>
struct format_descriptor<std::complex<Real>> {
  static constexpr char c = format_descriptor<Real>::c;
  static constexpr char value[] = {'Z', c, '\0'};
  static std::string format() { return value; }
};

namespace detail {

bool load_complex(handle source, bool convert, double& real, double& imaginary);

template <class Real>
class type_caster<std::complex<Real>> {
 public:
  PYBIND11_TYPE_CASTER(std::complex<Real>, "complex");

  bool load(handle source, bool convert) {
    double real = 0, imaginary = 0;
    if (!load_complex(source, convert, real, imaginary)) return false;
    value = {static_cast<Real>(real), static_cast<Real>(imaginary)};
    return true;
  }

  static handle cast(const std::complex<Real>& number, return_value_policy /*policy*/,
                     handle /*parent*/) {
    return PyComplex_FromDoubles(number.real(), number.imag());
  }
};

}  // namespace detail
}  // namespace pybind11
