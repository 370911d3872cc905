#include "base/error.h"
#include "runtime/loader/settings.h"
#include "tests/support/test_host.h"

namespace ds_jit::testing {
namespace {

using runtime::Layout;

Layout layout_of(const std::vector<std::int64_t>& shape, const std::vector<std::int64_t>& strides) {
  return Layout::of(shape, strides);
}

TEST_CASE("layouts tell row-major, permuted and strided tensors apart") {
  CHECK(layout_of({2, 3}, {3, 1}).contiguous());
  CHECK(layout_of({2, 1, 3}, {3, 99, 1}).contiguous());
  CHECK(layout_of({0, 3}, {7, 5}).contiguous());

  const Layout transposed = layout_of({2, 3}, {1, 2});
  CHECK(transposed.dense);
  CHECK_FALSE(transposed.contiguous());
  CHECK(transposed.order == layout_of({2, 1, 3}, {1, 5, 2}).order);
  CHECK(transposed.order != layout_of({3, 2}, {1, 3}).order);

  CHECK_FALSE(layout_of({3}, {2}).dense);
  CHECK_FALSE(layout_of({2, 3}, {0, 1}).dense);
}

TEST_CASE("a small launch stays on the calling thread, and a large one is shared out") {
  TestHost host;
  const auto saxpy = kernel_from(kSaxpy, "saxpy");
  for (const int length : {1000, 200'001}) {
    std::vector<float> x(length, 3);
    std::vector<float> y(length, 1);
    const std::vector<runtime::Argument> arguments{2.0, view_of(x), view_of(y)};
    saxpy.launch(host, runtime::Indices{length}, arguments);
    CHECK(std::ranges::count(y, 7.0F) == length);
    CHECK((host.pieces > 1) == (length > 1000));
  }
}

TEST_CASE("sizes are read as people write them") {
  const auto size = [](const char* text) { return runtime::parse_size(text, "size"); };
  CHECK(size("0") == 0);
  CHECK(size("123b") == 123);
  CHECK(size("500M") == 500 << 20);
  CHECK(size(" 1.5 GiB\r") == 3U << 29);
  CHECK(size("2Gi") == 1U << 31);
  CHECK(size("64kb") == 64 << 10);
  for (const char* text : {"", "G", "-1G", "1,5G", "1.2.3", "1X", "1 gigabyte", "1e9", "1ib"}) {
    CHECK_THROWS_AS(size(text), ValueError);
  }
}

}  // namespace
}  // namespace ds_jit::testing
