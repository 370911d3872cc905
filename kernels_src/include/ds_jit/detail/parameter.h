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
  // Only tensors have these. A kernel sees their elements as structs or bytes.
  kFloat8,
  kComplex32,
  kComplex64,
  kComplex128,
};

enum class Passing : unsigned char {
  kValue,
  kPointer,
  kSpan,
  kView,
  kIndex,  // A ds_jit::index.
  kTeam,
  // Of the struct before it. Its `size` is the offset at which it ends, and `writable` means that a
  // record may give any integer of its width.
  kMember,
  kField,  // The same, for a struct that may hold more than these, and so takes no tuple.
};

struct Parameter {
  Passing passing;
  DType dtype;             // Of the value, or of the elements.
  bool writable;           // A pointer, span or view of elements that are not const.
  unsigned size;           // Of the parameter itself.
  unsigned alignment = 1;  // Of the elements.

  static constexpr unsigned kMaxSize = (1U << 19) - 1;

  // Stored entries have only two bits of `passing` side by side, so the third is above the size.
  constexpr unsigned encode() const {
    unsigned doublings = 0;
    while ((1U << doublings) < alignment) ++doublings;
    const auto how = static_cast<unsigned>(passing);
    return (doublings << 28) | ((how & 4U) << 25) | (size << 8) |
           (static_cast<unsigned>(dtype) << 3) | ((how & 3U) << 1) | (writable ? 1U : 0U);
  }

  static constexpr Parameter decode(unsigned code) {
    return {static_cast<Passing>(((code >> 1) & 3U) | ((code >> 25) & 4U)),
            static_cast<DType>((code >> 3) & 31U), (code & 1U) != 0, (code >> 8) & kMaxSize,
            1U << (code >> 28)};
  }
};

}  // namespace ds_jit::detail
