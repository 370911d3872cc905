// How a kernel describes a parameter to the host. Both sides compile this file.
#pragma once

namespace ds_jit::detail {

enum class DType : unsigned char {
  kOther,
  kVoid,
  kBool,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUInt8,
  kUInt16,
  kUInt32,
  kUInt64,
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64,
};

enum class Passing : unsigned char { kValue, kPointer, kSpan };

struct Parameter {
  Passing passing;
  DType dtype;             // Of the value, or of the elements.
  bool writable;           // A pointer or span to elements that are not const.
  unsigned size;           // Of the parameter itself.
  unsigned alignment = 1;  // Of the elements.

  constexpr unsigned encode() const {
    unsigned doublings = 0;
    while ((1U << doublings) < alignment) ++doublings;
    return (doublings << 28) | (size << 8) | (static_cast<unsigned>(dtype) << 3) |
           (static_cast<unsigned>(passing) << 1) | (writable ? 1U : 0U);
  }

  static constexpr Parameter decode(unsigned code) {
    return {static_cast<Passing>((code >> 1) & 3U), static_cast<DType>((code >> 3) & 31U),
            (code & 1U) != 0, (code >> 8) & 0xfffffU, 1U << (code >> 28)};
  }
};

}  // namespace ds_jit::detail
