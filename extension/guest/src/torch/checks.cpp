// The checks of ATen/TensorUtils.h, and ATen's other arithmetic on shapes.

#include <ATen/ATen.h>
#include <ATen/native/CanUse32BitIndexMath.h>

// Its header needs CUDA's.
namespace at::cuda::detail {
bool maybeOverlappingIndices(const TensorBase& tensor);
}

namespace at {
namespace {

template <class... Parts>
void require(bool condition, CheckedFrom from, const Parts&... parts) {
  TORCH_CHECK(condition, parts..., " (while checking arguments for ", from, ")")
}

template <class Argument>
std::string label_of(const Argument& argument) {
  const std::string place = argument.pos > 0 ? c10::str("argument #", argument.pos, " ") : "";
  return place + "'" + argument.name + "'";
}

// It passes over undefined tensors.
void compare_all(CheckedFrom from, ArrayRef<TensorArg> arguments,
                 void (*compare)(CheckedFrom, const TensorArg&, const TensorArg&)) {
  const TensorArg* first = nullptr;
  for (const TensorArg& each : arguments) {
    if (!each->defined()) continue;
    if (first != nullptr) compare(from, *first, each);
    if (first == nullptr) first = &each;
  }
}

template <class Shape, class Whole>
Shape broadcast(ArrayRef<Whole> a, ArrayRef<Whole> b) {
  Shape shape(std::max(a.size(), b.size()));
  for (size_t back = 1; back <= shape.size(); ++back) {
    const Whole of_a = back <= a.size() ? a[a.size() - back] : 1;
    const Whole of_b = back <= b.size() ? b[b.size() - back] : 1;
    TORCH_CHECK(of_a == of_b || of_a == 1 || of_b == 1, "The size of tensor a (", of_a,
                ") must match the size of tensor b (", of_b, ") at non-singleton dimension ",
                shape.size() - back)
    shape[shape.size() - back] = of_a == 1 ? of_b : of_a;
  }
  return shape;
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const TensorGeometryArg& argument) {
  return out << label_of(argument);
}

void checkDim(CheckedFrom from, const TensorGeometryArg& argument, int64_t rank) {
  require(argument->dim() == rank, from, "Expected ", rank, "-dimensional tensor, but got ",
          argument->dim(), "-dimensional tensor for ", argument);
}

void checkDim(CheckedFrom from, const Tensor& tensor, const char* name, int place, int64_t rank) {
  checkDim(from, TensorArg(tensor, name, place), rank);
}

void checkDimRange(CheckedFrom from, const TensorGeometryArg& argument, int64_t first,
                   int64_t end) {
  require(argument->dim() >= first && argument->dim() < end, from, "Expected ", first, " to ",
          end - 1, " dimensions, but got ", argument->dim(), "-dimensional tensor for ", argument);
}

void checkSameDim(CheckedFrom from, const TensorGeometryArg& a, const TensorGeometryArg& b) {
  require(a->dim() == b->dim(), from, "Expected tensor for ", a,
          " to have the same dimension as tensor for ", b);
}

void checkContiguous(CheckedFrom from, const TensorGeometryArg& argument) {
  require(argument->is_contiguous(), from,
          "Expected contiguous tensor, but got non-contiguous tensor for ", argument);
}

void checkSize(CheckedFrom from, const TensorGeometryArg& argument, IntArrayRef sizes) {
  require(argument->sizes() == sizes, from, "Expected tensor of size ", sizes,
          ", but got tensor of size ", argument->sizes(), " for ", argument);
}

void checkSize(CheckedFrom from, const TensorGeometryArg& argument, int64_t axis, int64_t size) {
  require(argument->size(axis) == size, from, "Expected tensor to have size ", size,
          " at dimension ", axis, ", but got size ", argument->size(axis), " for ", argument);
}

void checkNumel(CheckedFrom from, const TensorGeometryArg& argument, int64_t count) {
  require(argument->numel() == count, from, "Expected tensor for ", argument, " to have ", count,
          " elements; but it actually has ", argument->numel(), " elements");
}

void checkDefined(CheckedFrom from, const TensorArg& argument) {
  require(argument->defined(), from, "Expected tensor for ", label_of(argument), " to be non-null");
}

void checkScalarType(CheckedFrom from, const TensorArg& argument, ScalarType type) {
  checkScalarTypes(from, argument, type);
}

void checkScalarTypes(CheckedFrom from, const TensorArg& argument, ArrayRef<ScalarType> types) {
  require(std::ranges::count(types, argument->scalar_type()) > 0, from, "Expected tensor for ",
          label_of(argument), " to have scalar type ", c10::Join(" or ", types), "; but got ",
          argument->scalar_type(), " instead");
}

#define DS_JIT_DETAIL_CHECK_SAME(What, what, ...)                                  \
  void checkSame##What(CheckedFrom from, const TensorArg& a, const TensorArg& b) { \
    require(__VA_ARGS__, from, "Expected tensor for ", label_of(a),                \
            " to have the same " what " as tensor for ", label_of(b));             \
  }                                                                                \
  void checkAllSame##What(CheckedFrom from, ArrayRef<TensorArg> arguments) {       \
    compare_all(from, arguments, checkSame##What);                                 \
  }
DS_JIT_DETAIL_CHECK_SAME(Size, "size", a->sizes() == b->sizes())
DS_JIT_DETAIL_CHECK_SAME(Numel, "number of elements", a->numel() == b->numel())
DS_JIT_DETAIL_CHECK_SAME(Type, "type", a->options().type_equal(b->options()))
DS_JIT_DETAIL_CHECK_SAME(GPU, "GPU",
                         !a->is_cpu() && !b->is_cpu() && a->get_device() == b->get_device())
#undef DS_JIT_DETAIL_CHECK_SAME

void checkAllContiguous(CheckedFrom from, ArrayRef<TensorArg> arguments) {
  for (const TensorArg& each : arguments) {
    if (each->defined()) checkContiguous(from, each);
  }
}

void checkAllDefined(CheckedFrom from, ArrayRef<TensorArg> arguments) {
  for (const TensorArg& each : arguments) checkDefined(from, each);
}

void checkDeviceType(CheckedFrom from, ArrayRef<Tensor> tensors, DeviceType type) {
  for (const Tensor& each : tensors) {
    require(!each.defined() || each.device().type() == type, from, "Expected tensor to have ", type,
            " DeviceType");
  }
}

void checkBackend(CheckedFrom from, ArrayRef<Tensor> tensors, Backend backend) {
  for (const Tensor& each : tensors) {
    require(!each.defined() || each.options().backend() == backend, from,
            "Expected tensor to have ", backend, " Backend");
  }
}

void checkLayout(CheckedFrom from, const Tensor& tensor, Layout layout) {
  require(!tensor.defined() || tensor.layout() == layout, from, "Expected tensor to have ", layout,
          " Layout");
}

void checkLayout(CheckedFrom from, ArrayRef<Tensor> tensors, Layout layout) {
  for (const Tensor& each : tensors) checkLayout(from, each, layout);
}

void check_dim_size(const Tensor& tensor, int64_t rank, int64_t axis, int64_t size) {
  TORCH_CHECK(tensor.dim() == rank && tensor.size(axis) == size, "Expected a tensor of dimension ",
              rank, " and tensor.size[", axis, "] == ", size, " but got: ", tensor.sizes())
}

void* maybe_data_ptr(const Tensor& tensor) {
  return tensor.defined() ? tensor.data_ptr() : nullptr;
}
void* maybe_data_ptr(const TensorArg& argument) { return maybe_data_ptr(*argument); }

bool TensorGeometry::is_contiguous() const { return geometry_is_contiguous(sizes(), strides()); }

std::vector<int64_t> infer_size(IntArrayRef a, IntArrayRef b) {
  return broadcast<std::vector<int64_t>>(a, b);
}
DimVector infer_size_dimvector(IntArrayRef a, IntArrayRef b) { return broadcast<DimVector>(a, b); }
SymDimVector infer_size_symdimvector(SymIntArrayRef a, SymIntArrayRef b) {
  return broadcast<SymDimVector>(a, b);
}

// Taken from the smallest stride to the largest, each axis must step over all of those before it.
bool cuda::detail::maybeOverlappingIndices(const TensorBase& tensor) {
  std::vector<std::pair<int64_t, int64_t>> axes;
  for (const int64_t axis : c10::irange(tensor.dim())) {
    if (tensor.size(axis) > 1) axes.emplace_back(tensor.stride(axis), tensor.size(axis));
  }
  std::ranges::sort(axes);
  int64_t reach = 0;
  for (const auto& [stride, size] : axes) {
    if (stride <= reach) return true;
    reach += (size - 1) * stride;
  }
  return false;
}

bool native::canUse32BitIndexMath(const TensorBase& tensor, int64_t limit) {
  if (tensor.numel() >= limit) return false;
  if (tensor.numel() == 0) return limit > 0;
  int64_t last = 0;
  for (const int64_t axis : c10::irange(tensor.dim())) {
    last += (tensor.size(axis) - 1) * tensor.stride(axis);
  }
  return last < limit;
}

}  // namespace at
