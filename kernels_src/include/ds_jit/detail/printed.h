// How a CPU kernel hands an argument of printf to the host. Both sides compile this file.
#pragma once

namespace ds_jit::detail {

struct Printed {
  enum Kind : unsigned char { kInteger, kReal, kText, kAddress };

  Kind kind;
  long long integer;
  double real;
  const void* address;
};

}  // namespace ds_jit::detail
