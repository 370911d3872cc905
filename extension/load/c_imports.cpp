#include "extension/load/c_imports.h"

#include <cctype>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <type_traits>

#include "extension/load/system.h"
#include "runtime/cpu/adapter.h"

namespace ds_jit::extension {
namespace {

using abi::Integer;
using runtime::cpu::adapt;

// A source is compiled against musl's RAND_MAX, and Windows' has only 15 bits.
int random_number() {
  if constexpr (RAND_MAX == 0x7fffffff) return std::rand();
  const auto part = [] { return static_cast<unsigned>(std::rand()); };
  return static_cast<int>(((part() << 16) ^ (part() << 8) ^ part()) & 0x7fffffffU);
}

// These have different overloads on Linux and on Windows.
const void* find_byte(const void* bytes, int byte, size_t size) {
  return std::memchr(bytes, byte, size);
}
const char* find_first(const char* text, int letter) { return std::strchr(text, letter); }
const char* find_last(const char* text, int letter) { return std::strrchr(text, letter); }
const char* find_text(const char* text, const char* part) { return std::strstr(text, part); }

}  // namespace

#define DS_JIT_SYSTEM(name, ...) adapt<__VA_ARGS__, system::name>("ds_jit_" #name),
#define DS_JIT_C(name, ...) adapt<__VA_ARGS__, ::name>(#name),
#define DS_JIT_FOR_REALS(apply) apply(double, ) apply(float, f)
#define DS_JIT_MORE_MATH(Real, f)                         \
  DS_JIT_C(fdim##f, Real(Real, Real))                     \
  DS_JIT_C(frexp##f, Real(Real, int*))                    \
  DS_JIT_C(ilogb##f, int(Real))                           \
  DS_JIT_C(llrint##f, long long(Real))                    \
  DS_JIT_C(llround##f, long long(Real))                   \
  DS_JIT_C(logb##f, Real(Real))                           \
  DS_JIT_C(modf##f, Real(Real, std::add_pointer_t<Real>)) \
  DS_JIT_C(nextafter##f, Real(Real, Real))                \
  DS_JIT_C(remainder##f, Real(Real, Real))                \
  DS_JIT_C(scalbn##f, Real(Real, int))

std::vector<runtime::cpu::Import> c_imports() {
  using Text = const char*;
  return {
      // clang-format off
      DS_JIT_DETAIL_SYSTEM_IMPORTS(DS_JIT_SYSTEM)
      DS_JIT_FOR_REALS(DS_JIT_MORE_MATH)
      DS_JIT_C(strcmp, int(Text, Text))
      DS_JIT_C(strncmp, int(Text, Text, size_t))
      DS_JIT_C(strnlen, size_t(Text, size_t))
      DS_JIT_C(strspn, size_t(Text, Text))
      DS_JIT_C(strcspn, size_t(Text, Text))
      DS_JIT_C(strcpy, char*(char*, Text))
      DS_JIT_C(strcat, char*(char*, Text))
      DS_JIT_C(strncpy, char*(char*, Text, size_t))
      DS_JIT_C(getenv, char*(Text))
      DS_JIT_C(srand, void(unsigned))
      DS_JIT_C(abort, void())
      DS_JIT_C(isalnum, int(int)) DS_JIT_C(isalpha, int(int)) DS_JIT_C(isdigit, int(int))
      DS_JIT_C(islower, int(int)) DS_JIT_C(isprint, int(int)) DS_JIT_C(ispunct, int(int))
      DS_JIT_C(isspace, int(int)) DS_JIT_C(isupper, int(int)) DS_JIT_C(isxdigit, int(int))
      DS_JIT_C(tolower, int(int)) DS_JIT_C(toupper, int(int))
      // clang-format on
      adapt<int(), random_number>("rand"),
      adapt<const void*(const void*, int, size_t), find_byte>("memchr"),
      adapt<Text(Text, int), find_first>("strchr"),
      adapt<Text(Text, int), find_last>("strrchr"),
      adapt<Text(Text, Text), find_text>("strstr"),
  };
}

}  // namespace ds_jit::extension
