// The fixture that runs an op's host side without a GPU. It records each launch and each product.
// Only strided copies and small float32 products are carried out, in host memory.
#pragma once

#include <cstring>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/error.h"
#include "kernels_src/common/shapes.h"
#include "runtime/op_support/shipped_kernel.h"
#include "tests/support/stand_in_cublas.h"
#include "tests/support/stand_in_driver.h"
#include "tests/support/test_host.h"

// The call must throw with these words, having neither launched nor marked anything.
#define CHECK_REFUSED(Exception, words, ...)                                                   \
  {                                                                                            \
    const size_t effects_before = effects();                                                   \
    CHECK_THROWS_WITH_AS(static_cast<void>(__VA_ARGS__), doctest::Contains(words), Exception); \
    CHECK(effects() == effects_before);                                                        \
  }

template <>
struct doctest::StringMaker<ds_jit::runtime::Extents> {
  static String convert(const ds_jit::runtime::Extents& extents) { return extents.text().c_str(); }
};

namespace ds_jit::testing {

using runtime::Array;
using runtime::Extents;
using Values = std::vector<float>;

// A kernel's launch, or a product in cuBLAS.
struct Call {
  template <class Argument>
  [[nodiscard]] Argument argument(int position = 0) const {
    Argument value;
    REQUIRE(arguments.at(position).size() == sizeof(value));
    std::memcpy(static_cast<void*>(&value), arguments[position].data(), sizeof(value));
    return value;
  }

  [[nodiscard]] std::int64_t blocks() const { return geometry.grid[0]; }
  [[nodiscard]] std::int64_t threads() const {
    return std::int64_t{geometry.block[0]} * geometry.block[1];
  }

  std::string name;     // Without namespaces; "gemm" for a product.
  std::string variant;  // "float16/8"
  runtime::cuda::Geometry geometry;
  std::vector<std::string> arguments;  // The bytes of each.
  bool may_start_early = false;
  stand_in::Gemm gemm{};
};

class OpTest {
 public:
  static constexpr runtime::Device kGpu{1};

  // Every kernel that is launched must be declared for this op.
  explicit OpTest(const runtime::Op& op);
  OpTest(const OpTest&) = delete;
  OpTest& operator=(const OpTest&) = delete;
  ~OpTest();

  // What the tests of this process have launched so far, and for which op.
  static std::set<std::pair<const runtime::Op*, const runtime::KernelVariant*>>& launched();

  Array array(const Extents& shape, DType dtype = DType::kFloat32);
  Array on_cpu(const Extents& shape, DType dtype = DType::kFloat32);
  Array unaligned(const Extents& shape, DType dtype = DType::kFloat32);  // Yet contiguous.
  Array with_gaps(const Extents& shape, DType dtype = DType::kFloat32);  // Between all elements.
  Array numbered(const Extents& shape);  // Small whole numbers, whose products are exact.

  // The calls since the last time, which must have these names: "copy gemm sum".
  std::vector<Call> take(const std::string& names);
  Call take_one(const std::string& name) { return take(name).at(0); }
  void check_no_calls() { take(""); }

  // Exactly these have been marked as written since the last time.
  void check_marked(std::initializer_list<Array> arrays);

  [[nodiscard]] size_t effects() const { return calls.size() + host.written.size(); }

  runtime::Device device = kGpu;  // It is an sm_90, and GPU 0 is an sm_86.
  TestHost host;
  stand_in::State& driver = stand_in::state();
  stand_in::CublasState& cublas = stand_in::cublas_state();
  std::vector<Call> calls;

 private:
  void record(const stand_in::Launch& launch);

  const runtime::Op& op_;
  int numbers_ = 0;
};

// Typed as kernels' arguments have it, so that doctest prints it as no string.
inline const void* address(const Array& array) { return array.data; }

inline std::string name_of(DType dtype) { return std::string(traits_of(dtype).name); }

// Of float32 arrays, in row-major order.
Values values_of(const Array& array);

// A plain triple loop, for matrices or stacks of them.
Values product_of(const Array& left, const Array& right, float scale = 1);

// Each checks that the blocks reach everything, and that none of them is idle.
void check_covers(std::int64_t blocks, std::int64_t in_each, std::int64_t count);
void check_covers_rows(const runtime::cuda::Geometry& geometry, std::int64_t rows);
void check_covers_tiles(const runtime::cuda::Geometry& geometry, const gpu::Matrix& matrix,
                        DType dtype);

}  // namespace ds_jit::testing
