// Reads the commonest kind of tensor through torch's stable C functions. That is several times as
// fast as DLPack's table, which matters to an optimizer with thousands of tensors to read.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "python/bindings/core/python.h"
#include "python/bindings/torch/tensor_shortcuts.h"
#include "runtime/launch/tensor.h"

namespace ds_jit::python {

class PlainFloatReader {
 public:
  using Shape = std::span<const std::int64_t>;

  static const PlainFloatReader& get();

  // Fills `tensor` as view_tensor would, for a contiguous Tensor or Parameter of float32, float16
  // or bfloat16. Returns false for anything else, and always if torch lacks the functions.
  //
  // It also sets `shape` for such a tensor that is not contiguous. That lasts until it is resized.
  bool read(PyObject* object, runtime::Tensor& tensor, std::optional<Shape>& shape) const;

  // For any object, and any dtype. It too is always false if torch lacks the functions.
  [[nodiscard]] bool is_contiguous_tensor(PyObject* object) const;

  // Reading a tensor is a chain of cache misses. This overlaps those of several objects, which may
  // be of any type.
  void prefetch(std::span<PyObject* const> objects) const;

 private:
  [[nodiscard]] bool is_plain(PyObject* object) const;

  // Returns zero unless it fails. torch logs a failure, so the order of the questions avoids them.
  template <class Answer>
  using Getter = std::int32_t(const void* at_tensor, Answer* answer);

  static constexpr std::array kDTypes{DType::kFloat32, DType::kFloat16, DType::kBFloat16};

  PlainFloatReader();

  const TensorShortcuts& shortcuts_ = TensorShortcuts::get();
  std::array<py::object, 2> types_;  // Null if the reader cannot work.

  Getter<std::int32_t>* layout_ = nullptr;
  Getter<std::int32_t>* dtype_ = nullptr;
  Getter<std::int32_t>* device_type_ = nullptr;
  Getter<std::int32_t>* device_index_ = nullptr;
  Getter<bool>* is_contiguous_ = nullptr;
  Getter<std::int64_t>* rank_ = nullptr;
  Getter<std::int64_t*>* sizes_ = nullptr;
  Getter<std::int64_t>* storage_offset_ = nullptr;
  Getter<void*>* data_ = nullptr;

  // torch's codes.
  std::int32_t strided_ = 0;
  std::int32_t cpu_ = 0;
  std::int32_t cuda_ = 0;
  std::array<std::int32_t, kDTypes.size()> dtypes_{};
};

}  // namespace ds_jit::python
