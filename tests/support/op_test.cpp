#include "tests/support/op_test.h"

#include <cxxabi.h>

#include <bit>

#include "base/text.h"
#include "kernels_src/common/copy.h"

namespace ds_jit::testing {
namespace {

// As KernelVariant::name spells it.
std::string kernel_name_in(const char* symbol) {
  const std::unique_ptr<char, void (*)(void*)> demangled(
      abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr), std::free);
  std::string name = demangled ? demangled.get() : symbol;
  if (name.starts_with("void ")) name.erase(0, name.find(' ') + 1);
  constexpr std::string_view kInt8 = "signed char";
  if (const size_t at = name.find(kInt8); at != std::string::npos) {
    name.replace(at, kInt8.size(), "int8_t");
  }
  return name.substr(0, name.find('('));
}

void carry_out(const gpu::Copy& copy) {
  for (std::int64_t word = 0; word < copy.count; ++word) {
    auto* to = static_cast<char*>(copy.to.data);
    std::int64_t from = 0;
    std::int64_t rest = word;
    bool has_source = true;
    for (int axis = gpu::kCopyAxes - 1; axis >= 0; rest /= copy.to.shape[axis--]) {
      const std::int64_t position = rest % copy.to.shape[axis];
      to += position * copy.to.strides[axis] * copy.word_bytes;
      from += position * copy.from.strides[axis] * copy.word_bytes;
      has_source = has_source && position < copy.from.shape[axis];
    }
    has_source ? std::memcpy(to, static_cast<char*>(copy.from.data) + from, copy.word_bytes)
               : std::memset(to, 0, copy.word_bytes);
  }
}

}  // namespace

OpTest::OpTest(const runtime::Op& op) : op_(op) {
  ::setenv("DS_JIT_CACHE_DIR", OP_CACHE, 1);  // So that NVRTC compiles each variant once.
  driver = {.on_launch = [](const stand_in::Launch& launch,
                            void* self) { static_cast<OpTest*>(self)->record(launch); },
            .user = this};
  cublas = {.on_gemm =
                [](const stand_in::Gemm& gemm, void* self) {
                  static_cast<OpTest*>(self)->calls.push_back({.name = "gemm", .gemm = gemm});
                },
            .user = this};
}

OpTest::~OpTest() {
  driver = {};
  cublas = {};
}

std::set<std::pair<const runtime::Op*, const runtime::KernelVariant*>>& OpTest::launched() {
  static std::set<std::pair<const runtime::Op*, const runtime::KernelVariant*>> all;
  return all;
}

void OpTest::record(const stand_in::Launch& launch) {
  CHECK(launch.gpu == device.index);
  CHECK(launch.stream == (launch.is_graph_node ? nullptr : host.current_stream(device.index)));
  const std::string name = kernel_name_in(launch.kernel);
  const auto declared = op_.kernels(jit::Backend::kCuda);
  const auto found = std::ranges::find(declared, name, &runtime::KernelVariant::name);
  if (found == declared.end()) {
    FAIL_CHECK(format_text("{} is not declared for {}", name, op_.name));
    return;
  }
  const runtime::KernelVariant& variant = **found;
  launched().emplace(&op_, &variant);

  const std::string_view function = variant.declaration.function;
  Call call{
      .name = std::string(function.substr(function.rfind(':') + 1)),
      .variant = runtime::describe(variant.arguments),
      .geometry = {std::to_array(launch.grid), std::to_array(launch.block), launch.shared_bytes},
      .may_start_early = launch.may_start_early};
  void** argument = launch.arguments;
  for (const auto& parameter :
       variant.kernel().prepare(host, variant.style(), device).signature()) {
    call.arguments.emplace_back(static_cast<const char*>(*argument++), parameter.size);
  }
  if (call.name == "copy") {
    const auto copy = call.argument<gpu::Copy>();
    check_covers(call.blocks(), call.threads(), copy.count);
    carry_out(copy);
  }
  calls.push_back(std::move(call));
}

Array OpTest::array(const Extents& shape, DType dtype) { return host.empty(shape, dtype, device); }

Array OpTest::on_cpu(const Extents& shape, DType dtype) { return host.empty(shape, dtype, {}); }

Array OpTest::unaligned(const Extents& shape, DType dtype) {
  return array({shape.product() + 1}, dtype).narrowed(0, 1, shape.product()).reshaped(shape);
}

Array OpTest::with_gaps(const Extents& shape, DType dtype) {
  Array view = array(shape.with(-1, 2 * shape[-1]), dtype).narrowed(-1, 0, shape[-1]);
  view.strides[-1] = 2;
  return view;
}

Array OpTest::numbered(const Extents& shape) {
  Array made = array(shape);
  for (float& value : std::span(reinterpret_cast<float*>(made.data), made.size())) {
    numbers_ = ((numbers_ * 75) + 74) % 65537;
    value = static_cast<float>((numbers_ % 19) - 9);
  }
  return made;
}

std::vector<Call> OpTest::take(const std::string& names) {
  REQUIRE(join(calls, " ", [](const Call& call) { return call.name; }) == names);
  return std::exchange(calls, {});
}

void OpTest::check_marked(std::initializer_list<Array> arrays) {
  std::vector<void*> owners;
  for (const Array& each : arrays) owners.push_back(each.owner.get());
  CHECK(std::exchange(host.written, {}) == owners);
}

Values values_of(const Array& array) {
  Values values(array.size());
  for (std::int64_t i = 0; i < array.size(); ++i) {
    values[i] = reinterpret_cast<const float*>(array.data)[offset_of(array, i)];
  }
  return values;
}

Values product_of(const Array& left, const Array& right, float scale) {
  const Values lefts = values_of(left);
  const Values rights = values_of(right);
  const std::int64_t inner = left.columns();
  const std::int64_t columns = right.columns();
  Values product;
  for (std::int64_t row = 0; row < left.rows(); ++row) {
    const std::int64_t matrix = right.rank() == 2 ? 0 : row / left.shape[-2];
    for (std::int64_t column = 0; column < columns; ++column) {
      float sum = 0;
      for (std::int64_t i = 0; i < inner; ++i) {
        sum += lefts[(row * inner) + i] * rights[(((matrix * inner) + i) * columns) + column];
      }
      product.push_back(scale * sum);
    }
  }
  return product;
}

void check_covers(std::int64_t blocks, std::int64_t in_each, std::int64_t count) {
  CHECK(blocks * in_each >= count);
  CHECK((blocks - 1) * in_each < count);
}

void check_covers_rows(const runtime::cuda::Geometry& geometry, std::int64_t rows) {
  const auto [width, height, depth] = geometry.block;
  check_covers(geometry.grid[0], height, rows);
  // The reductions shuffle within whole warps, by halving distances.
  CHECK(std::has_single_bit(width));
  CHECK(width <= gpu::kMaxRowThreads);
  CHECK(width * height % gpu::kWarp == 0);
}

void check_covers_tiles(const runtime::cuda::Geometry& geometry, const gpu::Matrix& matrix,
                        DType dtype) {
  const auto [width, height, depth] = geometry.block;
  const std::int64_t lanes = matrix.packed ? gpu::kPacketBytes / traits_of(dtype).size : 1;
  const std::int64_t across = ceil_divide(matrix.columns, width * lanes);
  CHECK(width * height == gpu::kTileThreads);
  CHECK(geometry.grid[0] % across == 0);
  check_covers(geometry.grid[0] / across, std::int64_t{height} * gpu::kPacketsInFlight,
               matrix.rows);
}

}  // namespace ds_jit::testing
