// Matrix products, against the stand-in cuBLAS.

#include "runtime/op_support/cublas.h"
#include "runtime/op_support/cublas_api.h"
#include "tests/support/op_test.h"

namespace ds_jit::runtime {
namespace {

const Op op_without_kernels{.name = "products"};

struct Products : testing::OpTest {
  Products() : OpTest(op_without_kernels) {}

  // A stack whose matrices lie by rows or by columns, `padding` apart in both directions.
  Array stack(std::int64_t rows, std::int64_t columns, bool by_columns, int padding) {
    if (by_columns) std::swap(rows, columns);
    const Array view = numbered({2, rows + padding, columns + padding})
                           .narrowed(1, 0, rows)
                           .narrowed(2, 0, columns);
    return by_columns ? view.transposed(1, 2) : view;
  }

  stand_in::Gemm any_product(DType dtype = DType::kFloat32) {
    multiply(host, array({2, 3}, dtype), array({3, 4}, dtype), 1, array({2, 4}, dtype));
    return take_one("gemm").gemm;
  }
};

TEST_CASE_FIXTURE(Products, "products are right for every layout, pitch and axis of one") {
  for (const Extents& sizes : {Extents{3, 4, 5},
                               {1, 4, 5},
                               {3, 1, 5},
                               {3, 4, 1},
                               {1, 1, 5},
                               {1, 4, 1},
                               {3, 1, 1},
                               {1, 1, 1}}) {
    for (const int padding : {0, 3}) {
      for (const int layouts : {0, 1, 2, 3}) {
        INFO(sizes, " with padding ", padding, " and layouts ", layouts);
        const Array left = stack(sizes[0], sizes[1], layouts % 2 == 1, padding);
        const Array right = stack(sizes[1], sizes[2], layouts / 2 == 1, padding);
        const Array output = stack(sizes[0], sizes[2], false, padding);
        multiply(host, left, right, 0.5, output);
        CHECK(testing::values_of(output) == testing::product_of(left, right, 0.5));
        CHECK(take_one("gemm").gemm.batch == 2);

        multiply(host, left.at(1), right.at(0), 2, output.at(1));
        CHECK(testing::values_of(output.at(1)) == testing::product_of(left.at(1), right.at(0), 2));
        CHECK(take_one("gemm").gemm.handle == &host);
      }
    }
  }
}

TEST_CASE_FIXTURE(Products, "float32 uses TF32 from Ampere on, and narrower types add in float32") {
  for (const int capability : {70, 75, 80, 90}) {
    driver.capability[kGpu.index] = capability;
    CHECK(any_product().compute_type ==
          (capability < 80 ? cublas::kComputeFloat32 : cublas::kComputeTf32));
    CHECK(any_product(DType::kFloat16).compute_type == cublas::kComputeFloat32);
  }
  CHECK(any_product(DType::kFloat16).data_type == cublas::kFloat16);
  CHECK(any_product(DType::kBFloat16).data_type == cublas::kBFloat16);
}

TEST_CASE_FIXTURE(Products, "cuBLAS is lent a workspace only during capture, and gives it back") {
  CHECK(any_product().workspace_bytes == 0);
  CHECK(cublas.stream == nullptr);
  driver.capturing = true;
  CHECK(any_product().workspace_bytes == 32 << 20);
  driver.capability[kGpu.index] = 89;
  CHECK(any_product().workspace_bytes == 4 << 20);
  CHECK(cublas.workspace_bytes == 0);
  CHECK(cublas.stream == host.current_stream(kGpu.index));

  cublas.gemm_status = 13;
  CHECK_REFUSED(Error, "status 13 to multiply [2, 3] by [3, 4] in float32 on cuda:1",
                any_product());
  CHECK(cublas.workspace_bytes == 0);
}

TEST_CASE_FIXTURE(Products, "an empty product and one too large never reach cuBLAS") {
  multiply(host, array({0, 3}), array({3, 4}), 1, array({0, 4}));
  check_no_calls();
  Array far_apart = array({2, 3});
  far_apart.strides[0] = std::int64_t{1} << 31;
  CHECK_REFUSED(ValueError, "a matrix's size is 2147483648",
                multiply(host, far_apart, array({3, 4}), 1, array({2, 4})));
}

TEST_CASE_FIXTURE(Products, "the stand-in refuses a pitch below a row, as cuBLAS does") {
  const cublas::Api api(platform::Library::if_loaded("libcublas.so.13").value());
  const Array memory = array({3, 16});
  const float one = 1;
  const auto status_with = [&](int a_pitch, int b_pitch, int c_pitch) {
    return api.cublasGemmEx(&host, cublas::kAsStored, cublas::kTransposed, 2, 3, 4, &one,
                            memory.at(0).data, cublas::kFloat32, a_pitch, memory.at(1).data,
                            cublas::kFloat32, b_pitch, &one, memory.at(2).data, cublas::kFloat32,
                            c_pitch, cublas::kComputeFloat32, cublas::kAnyAlgorithm);
  };
  CHECK(status_with(2, 3, 2) == 0);
  CHECK(status_with(1, 3, 2) != 0);
  CHECK(status_with(2, 2, 2) != 0);
  CHECK(status_with(2, 3, 1) != 0);
}

}  // namespace
}  // namespace ds_jit::runtime
