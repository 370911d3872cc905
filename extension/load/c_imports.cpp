#include "extension/load/c_imports.h"

#include <ds_jit/detail/math_functions.h>

#include <cmath>
#include <cstdlib>
#include <cstring>
#include <type_traits>

#include "extension/load/system.h"
#include "platform/linux_calls.h"
#include "runtime/cpu/adapter.h"

// What compilers call for complex numbers, from their own library.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" {
__extension__ _Complex float __mulsc3(float, float, float, float);
__extension__ _Complex float __divsc3(float, float, float, float);
__extension__ _Complex double __muldc3(double, double, double, double);
__extension__ _Complex double __divdc3(double, double, double, double);
__extension__ _Complex long double __mulxc3(long double, long double, long double, long double);
__extension__ _Complex long double __divxc3(long double, long double, long double, long double);
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace ds_jit::extension {
namespace {

using runtime::cpu::adapt;
using namespace abi;

using Wide = long double;  // MinGW's is that of the x87 unit too.
__extension__ using Int128 = __int128;
__extension__ using UInt128 = unsigned __int128;

// These have different overloads on Linux and on Windows.
const void* find_byte(const void* bytes, int byte, size_t size) {
  return std::memchr(bytes, byte, size);
}
const char* find_first(const char* text, int letter) { return std::strchr(text, letter); }
const char* find_last(const char* text, int letter) { return std::strrchr(text, letter); }
const char* find_any(const char* text, const char* letters) { return std::strpbrk(text, letters); }
const char* find_text(const char* text, const char* part) { return std::strstr(text, part); }

template <class To, class From>
To cast(From value) {
  return static_cast<To>(value);
}

Wide wide_power(Wide base, int exponent) { return __builtin_powil(base, exponent); }

void wide_sine_and_cosine(Wide angle, Wide* sine, Wide* cosine) {
  *sine = std::sin(angle);
  *cosine = std::cos(angle);
}

}  // namespace

#define DS_JIT_SYSTEM(name, ...) adapt<__VA_ARGS__, system::name>("ds_jit_" #name),
#define DS_JIT_C(name, ...) adapt<__VA_ARGS__, ::name>(#name),
#define DS_JIT_HELPER(name) DS_JIT_C(name, decltype(::name))
#define DS_JIT_WIDE_UNARY(name) DS_JIT_C(name##l, Wide(Wide))
#define DS_JIT_WIDE_BINARY(name) DS_JIT_C(name##l, Wide(Wide, Wide))
#define DS_JIT_MORE_MATH(Real, f)                         \
  DS_JIT_C(fdim##f, Real(Real, Real))                     \
  DS_JIT_C(frexp##f, Real(Real, int*))                    \
  DS_JIT_C(ilogb##f, int(Real))                           \
  DS_JIT_C(llrint##f, long long(Real))                    \
  DS_JIT_C(llround##f, long long(Real))                   \
  DS_JIT_C(logb##f, Real(Real))                           \
  DS_JIT_C(modf##f, Real(Real, std::add_pointer_t<Real>)) \
  DS_JIT_C(nan##f, Real(const char*))                     \
  DS_JIT_C(nextafter##f, Real(Real, Real))                \
  DS_JIT_C(nexttoward##f, Real(Real, Wide))               \
  DS_JIT_C(remainder##f, Real(Real, Real))                \
  DS_JIT_C(remquo##f, Real(Real, Real, int*))             \
  DS_JIT_C(scalbn##f, Real(Real, int))

std::vector<runtime::cpu::Import> c_imports() {
  using Text = const char*;
  return {
      // clang-format off
      DS_JIT_DETAIL_SYSTEM_IMPORTS(DS_JIT_SYSTEM)
      DS_JIT_MORE_MATH(double, ) DS_JIT_MORE_MATH(float, f) DS_JIT_MORE_MATH(Wide, l)
      DS_JIT_DETAIL_VECTOR_MATH(DS_JIT_WIDE_UNARY)
      DS_JIT_DETAIL_UNARY_MATH(DS_JIT_WIDE_UNARY)
      DS_JIT_DETAIL_BINARY_MATH(DS_JIT_WIDE_BINARY)
      DS_JIT_WIDE_UNARY(lgamma) DS_JIT_WIDE_UNARY(nearbyint)
      DS_JIT_C(fmal, Wide(Wide, Wide, Wide))
      DS_JIT_C(ldexpl, Wide(Wide, int))
      DS_JIT_HELPER(__mulsc3) DS_JIT_HELPER(__muldc3) DS_JIT_HELPER(__mulxc3)
      DS_JIT_HELPER(__divsc3) DS_JIT_HELPER(__divdc3) DS_JIT_HELPER(__divxc3)
      DS_JIT_C(strcmp, int(Text, Text))
      DS_JIT_C(strncmp, int(Text, Text, size_t))
      DS_JIT_C(strnlen, size_t(Text, size_t))
      DS_JIT_C(strspn, size_t(Text, Text))
      DS_JIT_C(strcspn, size_t(Text, Text))
      DS_JIT_C(strcpy, char*(char*, Text))
      DS_JIT_C(strcat, char*(char*, Text))
      DS_JIT_C(strncat, char*(char*, Text, size_t))
      DS_JIT_C(strncpy, char*(char*, Text, size_t))
      DS_JIT_C(abort, void())
      DS_JIT_C(_Exit, void(int))
      // clang-format on
      adapt<void(int), ::_Exit>("_exit"),
      adapt<Text(Text), platform::find_variable>("getenv"),
      adapt<const void*(const void*, int, size_t), find_byte>("memchr"),
      adapt<Text(Text, int), find_first>("strchr"),
      adapt<Text(Text, int), find_last>("strrchr"),
      adapt<Text(Text, Text), find_any>("strpbrk"),
      adapt<Text(Text, Text), find_text>("strstr"),
      adapt<long long(Wide), ::llrintl>("lrintl"),
      adapt<long long(Wide), ::llroundl>("lroundl"),
      adapt<void(Wide, Wide*, Wide*), wide_sine_and_cosine>("sincosl"),
      adapt<Wide(Wide, int), wide_power>("__powixf2"),
      adapt<Int128(Wide), cast<Int128, Wide>>("__fixxfti"),
      adapt<UInt128(Wide), cast<UInt128, Wide>>("__fixunsxfti"),
      adapt<Wide(Int128), cast<Wide, Int128>>("__floattixf"),
      adapt<Wide(UInt128), cast<Wide, UInt128>>("__floatuntixf"),
  };
}

}  // namespace ds_jit::extension
