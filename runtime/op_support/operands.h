// Validates the tensors and sizes that are passed to an op.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>

#include "runtime/launch/host.h"
#include "runtime/op_support/shipped_kernel.h"

namespace ds_jit::runtime {

// Kernels index each axis with an int.
inline constexpr std::int64_t kMaxExtent = 1 << 30;

// Checks the device and dtype of a call's tensors against those of its first tensor. Each function
// throws a TypeError or ValueError that names the argument. Those that return an array return a
// contiguous one, copying it if necessary.
class Operands {
 public:
  // An empty `dtypes` allows any dtype.
  Operands(Host& host, const Array& first, std::string_view name, DTypes dtypes = kFloatTypes);

  [[nodiscard]] Host& host() const { return host_; }
  [[nodiscard]] Array empty(const Extents& shape) const { return empty(shape, dtype_); }
  [[nodiscard]] Array empty(const Extents& shape, DType dtype) const {
    return host_.empty(shape, dtype, device_);
  }

  // An empty `dtypes` requires the first tensor's dtype.
  void check(const Array& array, std::string_view name, DTypes dtypes = {}) const;
  void check_shape(const Array& array, std::string_view name, const Extents& shape,
                   DTypes dtypes = {}) const;
  [[nodiscard]] Array contiguous(const Array& array, std::string_view name,
                                 DTypes dtypes = {}) const;
  [[nodiscard]] Array with_shape(const Array& array, std::string_view name, const Extents& shape,
                                 DTypes dtypes = {}) const;
  [[nodiscard]] Array with_size(const Array& array, std::string_view name, std::int64_t size,
                                DTypes dtypes = {}) const;
  [[nodiscard]] Array with_size_or_absent(const Array& array, std::string_view name,
                                          std::int64_t size) const;

  // Call before any launch for each tensor that will be written in place. Autograd cannot see what
  // a kernel does, so this refuses a tensor whose gradient is being recorded.
  void check_writable(const Array& array, std::string_view name) const;

  // Call after a kernel has written to `checked`, which one of the functions above returned for
  // `original`. It copies the result back if `checked` is a copy, and tells autograd of the change.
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

// Returns the value as an int. Throws ValueError if it is outside the range.
int require_between(std::int64_t value, std::string_view name, std::int64_t least,
                    std::int64_t most = kMaxExtent);

}  // namespace ds_jit::runtime
