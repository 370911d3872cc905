// Tensors and ATen, written as for torch's own build. The tests compare the two builds.

#include <ATen/AccumulateType.h>
#include <ATen/Parallel.h>
#include <torch/extension.h>

#include "shared/checks.h"

using torch::Tensor;

Tensor scaled(const Tensor& x, double factor) {
  CHECK_CONTIGUOUS(x);
  Tensor y = torch::empty_like(x);
  AT_DISPATCH_ALL_TYPES_AND2(at::kHalf, at::kBFloat16, x.scalar_type(), "scaled", [&] {
    const auto* from = x.data_ptr<scalar_t>();
    auto* to = y.data_ptr<scalar_t>();
    at::parallel_for(0, x.numel(), 64, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) to[i] = from[i] * static_cast<scalar_t>(factor) + 1;
    });
  });
  return y;
}

double total(const Tensor& x) {
  const auto values = x.accessor<float, 2>();
  return at::parallel_reduce(
      0, values.size(0), 1, 0.0,
      [&](int64_t begin, int64_t end, at::acc_type<float, false> sum) {
        for (const auto row : c10::irange(begin, end)) {
          for (const auto column : c10::irange(values.size(1))) sum += values[row][column];
        }
        return sum;
      },
      std::plus<>());
}

// Its body calls torch from several threads.
Tensor row_norms(const Tensor& x) {
  Tensor norms = torch::zeros({x.size(0)}, x.options());
  at::parallel_for(0, x.size(0), 1, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      TORCH_CHECK_VALUE(!x[row].isnan().any().item<bool>(), "row ", row, " has a NaN");
      norms[row] = x[row].square().sum().sqrt();
    }
  });
  return norms;
}

auto facts(const Tensor& x) {
  return std::make_tuple(x.sizes().vec(), x.strides().vec(), x.numel(), x.scalar_type(), x.device(),
                         x.is_contiguous(), x.is_contiguous(at::MemoryFormat::ChannelsLast),
                         x.is_floating_point(), x.element_size(), x.storage_offset(),
                         x.requires_grad());
}

std::vector<Tensor> aten(Tensor a, Tensor b) {
  using namespace torch::indexing;
  const auto options = torch::TensorOptions().dtype(torch::kFloat64).device(a.device());
  const auto [largest, where] = a.max(1);
  Tensor out = at::empty({0}, a.options());
  at::mm_out(out, a, b.t());
  Tensor changed = a.clone();
  changed.addmm_(a, torch::eye(a.size(-1)), 0.5, 2).index_put_({0, Slice(1, None)}, 7);
  changed[1] += 2;
  changed.t_();
  const auto shape = {int64_t{2}, int64_t{-1}};
  return {a + 2 * b - 1,
          1 / (a * a + 1),
          (a > 0) & (b < a),
          -a.abs().pow(3),
          at::cat({a, b}, 1).view(shape),
          torch::stack(a.chunk(2, 1)),
          a.sum(),
          a.sum(1),
          a.sum({0, 1}, true),
          a.sum(at::kDouble),
          a.mean(-1, true).expand_as(a),
          a.std(0),
          a.std(false),
          at::var(a, 1, false, true),
          std::get<0>(at::var_mean(a, 0)),
          torch::ones({a.sizes()}),
          a.norm(),
          a.norm(2, 1),
          a.softmax(1),
          a.clamp(c10::nullopt, 0.25),
          largest,
          where,
          a.max(),
          at::min(a, b),
          std::get<0>(a.topk(2, 1, false)),
          std::get<1>(a.sort(1, true)),
          out,
          changed,
          torch::full({changed.size(0), 1}, 3, options),
          torch::zeros({}, torch::kInt32),
          torch::ones(3, torch::dtype(torch::kInt8)),
          torch::arange(1, 7, 2, options),
          at::zeros_like(a, at::kLong),
          at::ones_like(a, a.options().dtype(at::kHalf), at::MemoryFormat::Contiguous),
          a.new_zeros({2, 0}),
          torch::tensor({1.5, 2.5}),
          a.to(torch::kBFloat16),
          a.to(torch::kCPU, torch::kFloat64),
          a.to(options),
          a.t().contiguous(),
          a.permute({1, 0}).reshape({-1}).slice(0, 1, 9, 2),
          a.unsqueeze(0).squeeze().narrow(1, 1, 2).flatten(),
          a.index({Ellipsis, Slice(None, None, 2), None}),
          a.index_select(0, where.remainder(2)),
          a.masked_fill(a < 0, 0),
          at::where(a > b, a, b),
          at::div(a, b, "floor"),
          at::gelu(a, "tanh"),
          at::einsum("ij,kj->ik", {a, b}),
          at::layer_norm(a, {a.size(1)}),
          at::conv2d(a.view({1, 1, 3, 4}), b.view({1, 1, 3, 4}), {}, 1, 1)};
}

Tensor over_memory(const Tensor& x) {
  return torch::from_blob(x.data_ptr<float>() + 1, {2, 2}, {1, 2}, torch::kFloat32);
}

Tensor channels_last(const Tensor& x) {
  return torch::empty(x.sizes(), x.options(), x.suggest_memory_format()).copy_(x);
}

Tensor reshaped_and_back(Tensor x) {
  x = x.clone();
  const at::IntArrayRef shape = x.sizes();
  x = x.view(-1);
  return x.add(torch::ones({1, 1, 1}).sum()).view(shape);
}

Tensor without_gradient(const Tensor& x) {
  const torch::NoGradGuard no_grad;
  return x * 2;
}

bool checked(const Tensor& a, const Tensor& b) {
  const at::TensorArg first{a, "a", 1}, second{b, "b", 2};
  at::checkDim("checked", first, 1);
  at::checkAllSameType("checked", {first, second});
  at::checkAllContiguous("checked", {first, second});
  at::checkSameSize("checked", first, second);
  at::globalContext().alertNotDeterministic("checked");
  return at::globalContext().deterministicAlgorithms();
}

std::vector<double> half_arithmetic(float a, float b) {
  const at::Half h = a;
  const at::BFloat16 g = b;
  at::Half sum = h;
  sum += h * h;
  return {h * h,
          h + 3,
          h / 0.3F,
          g * g - g,
          g * 0.1,
          sum,
          std::numeric_limits<at::Half>::max(),
          std::numeric_limits<at::Half>::epsilon(),
          std::numeric_limits<at::BFloat16>::lowest(),
          std::numeric_limits<at::BFloat16>::min(),
          std::numeric_limits<at::BFloat16>::epsilon()};
}

void bind_tensors(py::module_& m) {
  m.def("scaled", &scaled);
  m.def("total", &total);
  m.def("row_norms", &row_norms);
  m.def("facts", &facts);
  m.def("checked", &checked);
  m.def("reshaped_and_back", &reshaped_and_back);
  m.def("aten", &aten);
  m.def("over_memory", &over_memory);
  m.def("channels_last", &channels_last);
  m.def("without_gradient", &without_gradient);
  m.def("half_arithmetic", &half_arithmetic);
  m.def("size", [](const Tensor& x, int64_t axis) { return x.size(axis); });
  m.def("first_float", [](const Tensor& x) { return *x.data_ptr<float>(); });
}
