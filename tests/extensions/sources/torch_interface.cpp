// c10, autograd and torch::nn::functional, written as for torch's own build.

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/extension.h>

#include <mutex>

namespace {

using torch::Tensor;
using torch::autograd::AutogradContext, torch::autograd::variable_list;
namespace F = torch::nn::functional;

std::vector<Tensor> literals() {
  return {at::tensor(std::vector<double>{16777217.0}),
          at::tensor({1, 2}),
          at::tensor(5),
          torch::tensor({uint8_t{1}, uint8_t{2}}),
          torch::tensor({{1, 2}, {3, 4}}),
          torch::tensor(1.5),
          torch::zeros(2, torch::requires_grad()),
          torch::zeros({3}, torch::kFloat)};
}

// The last two are the mode inside a guard and behind it.
std::vector<bool> with_gradient(Tensor x, bool wanted) {
  std::vector<bool> seen{x.requires_grad(), x.requires_grad_(wanted).requires_grad(),
                         torch::zeros(1, x.options().requires_grad(wanted)).requires_grad(),
                         Tensor().requires_grad()};
  {
    const at::AutoGradMode mode(wanted);
    seen.push_back(at::GradMode::is_enabled());
  }
  seen.push_back(at::GradMode::is_enabled());
  return seen;
}

std::vector<Tensor> conversions(const Tensor& x) {
  using namespace torch::indexing;
  Tensor written = x.clone();
  written.index_put_({x > 1}, 0).index_put_({torch::tensor({0}), Ellipsis}, x[1]);
  return {x.where(x > 1, -x),
          x.narrow(0, 0, std::ceil(x.size(0) / 2.0)),  // NOLINT(*-narrowing-conversions)
          at::empty_like(x.t(), at::MemoryFormat::Contiguous).zero_(),
          x.slice(1, INT64_MIN, INT64_MAX),
          x.slice_symint(1, x.sym_size(1) - 2),
          x.index({torch::tensor({1, 0}), Slice(1), None}),
          written,
          x * c10::complex<double>(0, 1),
          at::cat(std::vector<Tensor>(100, x))};
}

std::vector<Tensor> functional(const Tensor& x) {
  const Tensor image = x.view({1, 1, 2, 3});
  auto doubled = F::InterpolateFuncOptions().scale_factor(std::vector{2.0, 2.0});
  return {F::pad(x, F::PadFuncOptions({1, 0}).value(7)),
          F::softmax(x, F::SoftmaxFuncOptions(1)),
          F::normalize(x),
          F::relu(x - 2),
          F::layer_norm(x, F::LayerNormFuncOptions({3})),
          F::interpolate(image, doubled.mode(torch::kNearest)),
          F::conv2d(image, image, F::Conv2dFuncOptions().padding(1)),
          F::mse_loss(x, 2 * x, F::MSELossFuncOptions(torch::kSum)),
          torch::fft::rfft(x),
          torch::special::erf(x)};
}

std::vector<std::string> texts(const Tensor& x) {
  at::DimVector shape(x.sizes().slice(0, 1));
  shape.append({1, 2, 3, 4, 5, 6});
  return {
      c10::str(shape),
      c10::str(x.dtype(), ' ', x.to(at::kLong).dtype(), ' ', x.to(at::kHalf).dtype()),
      c10::str(x.scalar_type(), ' ', x.layout(), ' ', at::Device("cuda:1"), ' ', at::Scalar(2.5)),
      c10::str(x.options().memory_format(at::MemoryFormat::Contiguous)),
      c10::DeviceTypeName(x.device().type()) + x.toString() + x.type().toString(),
      c10::str(c10::promoteTypes(at::kInt, at::kHalf), ' ', at::infer_size({2, 1}, {3})),
      c10::str(Tensor().numel(), Tensor().sizes(), Tensor().is_cuda(), Tensor().scalar_type())};
}

void double_in_place(const Tensor& x) {
  AT_DISPATCH_FLOATING_AND_COMPLEX_TYPES_AND2(
      at::kFloat8_e4m3fn, at::kBFloat16, x.scalar_type(), "double_in_place",
      [&] { *x.data_ptr<scalar_t>() = *x.const_data_ptr<scalar_t>() + x.item<scalar_t>(); });
}

std::vector<int64_t> sizes_after_many_tensors(const Tensor& x) {
  Tensor y = x * 2;
  const auto shape = y.sizes();
  y = y.view({-1, 2});
  for (int64_t row = 0; row < y.size(0); ++row) y[row].sizes();
  return shape.vec();
}

std::string caught(const Tensor& x) {
  try {
    x.select(0, 99);
  } catch (const c10::IndexError& error) {
    return error.what_without_backtrace();
  }
  return "nothing";
}

int releases = 0;

Tensor over_own_memory() {
  const auto release = [](void* memory) { delete[] static_cast<float*>(memory), ++releases; };
  return torch::from_blob(new float[2]{1, 2}, {2}, release, torch::kFloat);
}

std::vector<Tensor> draws(const at::Generator& given) {
  at::Generator copy = given.clone();
  const std::scoped_lock lock(at::get_generator_or_default<at::CPUGeneratorImpl>(
                                  std::nullopt, at::detail::getDefaultCPUGenerator())
                                  ->mutex_);
  return {at::rand(2, given), at::rand(2, copy), at::rand(2, at::detail::createCPUGenerator(3))};
}

// Other threads would overwrite the value, or wait for the mutex with the GIL.
double with_static_state(double value, const Tensor& x) {
  static std::mutex mutex;
  static double shared;
  shared = value;
  const std::scoped_lock lock(mutex);
  x.mm(x).index({x > 0});
  return shared;
}

struct Scaled : torch::autograd::Function<Scaled> {
  static variable_list forward(AutogradContext* context, const Tensor& x, double factor,
                               const std::optional<Tensor>& weight) {
    context->save_for_backward({x, weight.value_or(Tensor())});
    context->saved_data["factor"] = factor;
    context->saved_data["shape"] = x.sizes();
    const Tensor signs = x.sign();
    context->mark_non_differentiable({signs});
    return {(weight ? x * *weight : x * x).flatten() * factor, signs};
  }

  static variable_list backward(AutogradContext* context, variable_list gradients) {
    const variable_list saved = context->get_saved_variables();
    const Tensor outer = gradients[0].view(context->saved_data["shape"].toIntVector()) *
                         context->saved_data["factor"].toDouble();
    if (!saved[1].defined()) return {outer * 2 * saved[0], {}, {}};
    return {outer * saved[1], {}, context->needs_input_grad(1) ? outer * saved[0] : Tensor()};
  }
};

// As torchvision does it: the kernel for autograd calls the operator again, below autograd.
struct Cube : torch::autograd::Function<Cube> {
  static Tensor forward(AutogradContext* context, const Tensor& x) {
    const at::AutoDispatchBelowADInplaceOrView below;
    context->save_for_backward({x});
    static const auto cube = c10::Dispatcher::singleton()
                                 .findSchemaOrThrow("interface::cube", "")
                                 .typed<Tensor(const Tensor&)>();
    return cube.call(x);
  }
  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    return {3 * context->get_saved_variables()[0].square() * gradients[0]};
  }
};

Tensor cube(const Tensor& x) { return x.detach().pow(3); }
Tensor cube_with_gradient(const Tensor& x) { return Cube::apply(x); }

std::tuple<Tensor, int64_t> with_defaults(const Tensor& x, at::ScalarType dtype,
                                          at::OptionalIntArrayRef axes, std::string_view text) {
  return {x.sum(axes).to(dtype), text.size()};
}

}  // namespace

TORCH_LIBRARY(interface, m) {
  m.def("cube(Tensor x) -> Tensor", {at::Tag::pointwise});
  m.def(
      "with_defaults(Tensor x, ScalarType dtype=long, int[]? axes=None, *, str text='ab') -> "
      "(Tensor, int)",
      TORCH_FN(with_defaults));
}
TORCH_LIBRARY_IMPL(interface, CPU, m) { m.impl("cube", cube); }
TORCH_LIBRARY_IMPL(interface, Autograd, m) { m.impl("cube", TORCH_FN(cube_with_gradient)); }

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("literals", literals);
  m.def("with_gradient", with_gradient);
  m.def("conversions", conversions);
  m.def("functional", functional);
  m.def("texts", texts);
  m.def("double_in_place", double_in_place);
  m.def("sizes_after_many_tensors", sizes_after_many_tensors);
  m.def("caught", caught);
  m.def("over_own_memory", over_own_memory);
  m.def("releases", [] { return releases; });
  m.def("draws", draws);
  m.def("with_static_state", with_static_state);
  m.def("scaled", [](const Tensor& x, double factor, const std::optional<Tensor>& weight) {
    return Scaled::apply(x, factor, weight);
  });
  m.def("twice", [](const Tensor& x) { return x.mul(2); });
  m.def("shape", [](const Tensor& x) { return x.sizes(); });
  m.def("are_same", [](const Tensor& a, const Tensor* b) { return a.to(a.dtype()).is_same(*b); });
  m.def("resized", [](const Tensor& x) { return x.numel() + x.resize_({2, 5}).numel(); });
  m.def("storage", [](const Tensor& a, const Tensor& b) {
    return std::pair(a.storage().nbytes(), a.is_alias_of(b));
  });
  m.def("in_inference_mode", [](const Tensor& x) {
    const c10::InferenceMode guard;
    return x + 1;
  });
  m.def("check_equal", [](int a, int b) { TORCH_CHECK_EQ(a, b) << "they differ"; });
  m.def("count_while", [](const py::list& counter, const Tensor& x) {
    const size_t before = counter.size();
    for (int repeat = 0; repeat < 20; ++repeat) x.mm(x);
    return counter.size() - before;
  });
}
