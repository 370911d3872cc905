#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>

#include "runtime/launch/host.h"
#include "runtime/op_support/shipped_kernel.h"

namespace ds_jit::runtime {

// Kernels count along an axis with ints.
inline constexpr std::int64_t kMaxExtent = 1 << 30;

// Checks a call's tensors against its first. Each function throws TypeError or ValueError with the
// name; those that return an array return it contiguous, as a copy if need be.
class Operands {
 public:
  // No dtypes means any.
  Operands(Host& host, const Array& first, std::string_view name, DTypes dtypes = kFloatTypes);

  [[nodiscard]] Host& host() const { return host_; }
  [[nodiscard]] Array empty(const Extents& shape) const { return empty(shape, dtype_); }
  [[nodiscard]] Array empty(const Extents& shape, DType dtype) const {
    return host_.empty(shape, dtype, device_);
  }

  // No dtypes means the first tensor's.
  void check(const Array& array, std::string_view name, DTypes dtypes = {}) const;
  [[nodiscard]] Array contiguous(const Array& array, std::string_view name,
                                 DTypes dtypes = {}) const;
  [[nodiscard]] Array with_shape(const Array& array, std::string_view name,
                                 const Extents& shape) const;
  [[nodiscard]] Array with_size(const Array& array, std::string_view name, std::int64_t size,
                                DTypes dtypes = {}) const;
  [[nodiscard]] Array with_size_or_absent(const Array& array, std::string_view name,
                                          std::int64_t size) const;

  // After a kernel has changed `checked`, which one of those functions gave for `original`.
  void finish_writing(const Array& original, const Array& checked) const;

 private:
  Host& host_;
  std::string_view first_name_;
  DType dtype_;
  Device device_;
};

// DeepSpeed passes a one-element CPU tensor for what a call does not use.
bool is_absent(const Array& array);

// `axes` is for the message: "[batch, tokens, hidden]".
void require_rank(const Array& array, std::string_view name, int rank, std::string_view axes);

// For counts. Throws ValueError outside the range.
int require_between(std::int64_t value, std::string_view name, std::int64_t least,
                    std::int64_t most = kMaxExtent);

}  // namespace ds_jit::runtime
