#include "runtime/op_support/operands.h"

#include <array>

#include "base/error.h"
#include "base/text.h"
#include "runtime/op_support/copy.h"

namespace ds_jit::runtime {
namespace {

std::string_view name_of(DType dtype) { return traits_of(dtype).name; }

}  // namespace

Operands::Operands(Host& host, const Array& first, std::string_view name, DTypes dtypes)
    : host_(host), first_name_(name), dtype_(first.dtype), device_(first.device) {
  if (first && device_.is_cpu()) {
    fail<ValueError>("{} is on the CPU, and this op runs on a GPU; move it with .cuda()", name);
  }
  check(first, name, dtypes);
  if (first.rank() == 0) fail<ValueError>("{} has no dimensions; give it at least one", name);
}

void Operands::check(const Array& array, std::string_view name, DTypes dtypes) const {
  if (!array) fail<TypeError>("{} is None; pass a tensor", name);
  if (array.device != device_) {
    fail<ValueError>("{} is on {} and {} is on {}; move them to one device", name,
                     array.device.name(), first_name_, device_.name());
  }
  if (std::empty(dtypes) && array.dtype != dtype_) {
    fail<TypeError>("{} is {} and {} is {}; convert them to one dtype", name, name_of(array.dtype),
                    first_name_, name_of(dtype_));
  }
  if (!std::empty(dtypes) && std::ranges::count(dtypes, array.dtype) == 0) {
    fail<TypeError>("{} is {}; convert it to {}", name, name_of(array.dtype),
                    join(dtypes, " or ", name_of));
  }
}

void Operands::check_shape(const Array& array, std::string_view name, const Extents& shape,
                           DTypes dtypes) const {
  check(array, name, dtypes);
  if (array.shape != shape) {
    fail<ValueError>("{} has the shape {}; give it {}", name, array.shape.text(), shape.text());
  }
}

Array Operands::contiguous(const Array& array, std::string_view name, DTypes dtypes) const {
  check(array, name, dtypes);
  if (!array.is_contiguous()) return host_.clone(array);
  Array same = array;
  same.strides = array.shape.row_major_strides();  // Those of an axis of one may be anything.
  return same;
}

Array Operands::with_shape(const Array& array, std::string_view name, const Extents& shape,
                           DTypes dtypes) const {
  check_shape(array, name, shape, dtypes);
  return contiguous(array, name, dtypes);
}

Array Operands::with_size(const Array& array, std::string_view name, std::int64_t size,
                          DTypes dtypes) const {
  check(array, name, dtypes);
  if (array.size() != size) {
    fail<ValueError>("{} has {} elements; give it {}", name, array.size(), size);
  }
  return contiguous(array, name, dtypes);
}

Array Operands::with_size_or_absent(const Array& array, std::string_view name,
                                    std::int64_t size) const {
  return is_absent(array) ? Array() : with_size(array, name, size);
}

void Operands::check_writable(const Array& array, std::string_view name) const {
  if (array && host_.is_recording_gradient_of(std::array{array.owner.get()})) {
    fail<ValueError>(
        "{} requires grad, and autograd cannot see what this op writes to it; call the op under "
        "torch.no_grad(), or in a torch.autograd.Function",
        name);
  }
}

void Operands::finish_writing(const Array& original, const Array& checked) const {
  if (checked.data != original.data) copy(host_, checked, original);
  host_.mark_written(std::array{original.owner.get()});
}

bool is_absent(const Array& array) {
  return !array || (array.device.is_cpu() && array.size() <= 1);
}

void require_rank(const Array& array, std::string_view name, int rank, std::string_view axes) {
  if (array.rank() != rank) {
    fail<ValueError>("{} has the shape {}; give it as {}", name, array.shape.text(), axes);
  }
}

int require_between(std::int64_t value, std::string_view name, std::int64_t least,
                    std::int64_t most) {
  if (value < least || value > most) {
    fail<ValueError>("{} is {}; it must be from {} to {}", name, value, least, most);
  }
  return static_cast<int>(value);
}

}  // namespace ds_jit::runtime
