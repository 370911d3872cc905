// The members of at::Tensor that are not forwarded to ATen by name.

#include <ds_jit/extension/casters.h>
#include <ds_jit/extension/functions.h>

#include <algorithm>

unsigned long ds_jit::extension::epoch = 1;

namespace at {

using namespace ds_jit;
using namespace ds_jit::extension;

namespace {

object call_method(const Tensor& tensor, const char* name,
                   std::initializer_list<Argument> arguments = {}) {
  return call(get_attribute(tensor.python(), name), arguments);
}

// In torch, what sizes() gave stays valid while anything holds the tensor, such as a view of it or
// the caller in Python. Sources rely on that, so such a state outlives its Tensor for a while.
TensorState* exchange_for_older(TensorState* state) {
  constexpr size_t kKept = 1024;
  static TensorState* kept[kKept];
  static size_t next;
  const size_t place = __atomic_fetch_add(&next, 1, __ATOMIC_RELAXED) % kKept;
  return __atomic_exchange_n(&kept[place], state, __ATOMIC_ACQ_REL);
}

// Whether the axes, from the fastest to the slowest, fill the memory without gaps.
template <class Axes>
bool is_dense_in_order(const abi::TensorFacts& facts, const Axes& axes) {
  int64_t expected = 1;
  for (const auto axis : axes) {
    if (facts.sizes[axis] != 1 && facts.strides[axis] != expected) return false;
    expected *= facts.sizes[axis];
  }
  return true;
}

}  // namespace

Tensor::Tensor(object tensor) {
  if (tensor.is_none()) return;
  state_ = new TensorState;
  state_->object = tensor.release();
}

Tensor::Tensor(const Tensor& other) noexcept : state_(other.state_) {
  if (defined()) __atomic_add_fetch(&state_->references, 1, __ATOMIC_RELAXED);
}

Tensor::~Tensor() {
  if (!defined() || __atomic_sub_fetch(&state_->references, 1, __ATOMIC_ACQ_REL) > 0) return;
  abi::ds_jit_release(state_->object);
  delete (state_->has_lent_axes ? exchange_for_older(state_) : state_);
}

Tensor& Tensor::operator=(const Tensor& other) & noexcept { return *this = Tensor(other); }

Tensor& Tensor::operator=(Tensor&& other) & noexcept {
  Tensor taken(std::move(other));
  std::swap(state_, taken.state_);
  return *this;
}

// Another thread may be reading the facts. It sees no change unless the tensor has changed.
void Tensor::read_facts() const {
  TORCH_CHECK(defined(), "the tensor is undefined")
  const unsigned long now = __atomic_load_n(&epoch, __ATOMIC_RELAXED);
  object::steal(abi::ds_jit_describe_tensor(state_->object, &state_->facts));
  __atomic_store_n(&state_->epoch_of_facts, now, __ATOMIC_RELEASE);
}

void Tensor::fail_for_axis(int64_t axis) const {
  c10::detail::fail<IndexError>("", "Dimension out of range (expected to be in range of [", -dim(),
                                ", ", dim() - 1, "], but got ", axis, ")");
}

void Tensor::require_rank(size_t rank) const {
  TORCH_CHECK(sizes().size() == rank, "the accessor has ", rank, " dimensions, and the tensor has ",
              dim())
}

void* Tensor::data_ptr() const {
  TORCH_CHECK(
      facts().data != nullptr || numel() == 0,
      "the tensor has no memory: it is a meta, fake or sparse one, or its storage was freed")
  return facts().data;
}

void* Tensor::data_of_type(ScalarType type) const {
  TORCH_CHECK(scalar_type() == type, "expected scalar type ", type, " but found ", scalar_type())
  return data_ptr();
}

bool Tensor::is_contiguous(MemoryFormat format) const {
  if (format == MemoryFormat::ChannelsLast) {
    return dim() == 4 && is_dense_in_order(facts(), std::array{1, 3, 2, 0});
  }
  if (format == MemoryFormat::ChannelsLast3d) {
    return dim() == 5 && is_dense_in_order(facts(), std::array{1, 4, 3, 2, 0});
  }
  const size_t rank = dim();
  std::array<size_t, abi::TensorFacts::kMaxRank> axes{};
  for (size_t i = 0; i < rank; ++i) axes[i] = rank - 1 - i;
  return numel() == 0 || is_dense_in_order(facts(), ArrayRef(axes.data(), rank));
}

bool Tensor::is_non_overlapping_and_dense() const {
  std::vector<int64_t> axes;
  for (const int64_t axis : irange(dim())) axes.push_back(axis);
  std::ranges::sort(axes, {}, [&](int64_t axis) { return stride(axis); });
  return numel() == 0 || is_dense_in_order(facts(), axes);
}

MemoryFormat Tensor::suggest_memory_format() const {
  return call_helper("suggest_memory_format", {*this}).cast<MemoryFormat>();
}

Tensor Tensor::contiguous(MemoryFormat format) const {
  return is_contiguous(format) ? *this : clone(format);
}

int64_t Tensor::storage_offset() const {
  return call_method(*this, "storage_offset").cast<int64_t>();
}
bool Tensor::is_pinned() const { return call_method(*this, "is_pinned").cast<bool>(); }
Tensor Tensor::pin_memory() const { return Tensor(call_method(*this, "pin_memory")); }
Scalar Tensor::item() const { return call_method(*this, "item").cast<Scalar>(); }
Tensor Tensor::data() const { return Tensor(get_attribute(python(), "data")); }
Tensor Tensor::grad() const { return Tensor(get_attribute(python(), "grad")); }
void Tensor::backward(const Tensor& gradient) const { call_method(*this, "backward", {gradient}); }

bool Tensor::requires_grad() const {
  return defined() && get_attribute(python(), "requires_grad").cast<bool>();
}

Tensor& Tensor::requires_grad_(bool wanted) const {
  call_method(*this, "requires_grad_", {wanted});
  return const_cast<Tensor&>(*this);
}

Tensor Tensor::index(AtenArgument indices) const {
  return Tensor(call_helper("index", {*this, indices}));
}

Tensor& Tensor::index_put_(AtenArgument indices, AtenArgument values, bool accumulate) const {
  call_helper("index_put", {*this, indices, values, accumulate});
  return const_cast<Tensor&>(*this);
}

object indexing::Slice(AtenArgument start, AtenArgument stop, AtenArgument step) {
  return call_helper("make_builtin", {"slice", start, stop, step});
}

Tensor tensor(AtenArgument values, const TensorOptions& options) {
  return Tensor(call_helper("tensor", {values, options}));
}

Tensor from_blob(void* data, IntArrayRef sizes, IntArrayRef strides, const TensorOptions& options) {
  return Tensor(
      call_helper("from_blob", {reinterpret_cast<intptr_t>(data), sizes, strides, options}));
}

Tensor from_blob(void* data, IntArrayRef sizes, const TensorOptions& options) {
  std::vector<int64_t> strides(sizes.size(), 1);
  for (size_t axis = sizes.size(); axis > 1; --axis) {
    strides[axis - 2] = strides[axis - 1] * std::max<int64_t>(sizes[axis - 1], 1);
  }
  return from_blob(data, sizes, strides, options);
}

bool GradMode::is_enabled() { return call_helper("is_grad_enabled").cast<bool>(); }
void GradMode::set_enabled(bool enabled) { call_helper("set_grad_enabled", {enabled}); }

AutoGradMode::AutoGradMode(bool enabled) : before_(GradMode::is_enabled()) {
  GradMode::set_enabled(enabled);
}

// A destructor must not throw, so this drops the error of a call that cannot fail.
AutoGradMode::~AutoGradMode() try { GradMode::set_enabled(before_); } catch (const Error&) {
  return;
}

}  // namespace at
