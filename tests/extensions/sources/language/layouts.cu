// Types that the host hands to kernels. With LAYOUTS defined, the GPU checks its own against it.

#include <cuda_fp16.h>

#include <array>
#include <cstddef>
#include <optional>
#include <tuple>
#include <vector>

struct BuiltOnHost {
  BuiltOnHost() {}
  double wide;
  char narrow;
};
struct BuiltOnDevice {
  __device__ BuiltOnDevice() {}
  double wide;
  char narrow;
};
struct VirtualOnHost {
  virtual void show() {}
};
struct VirtualOnDevice {
  __device__ virtual void step() {}
};
struct Empty {};
struct Bits {
  unsigned low : 3;
  long high : 40;
  bool flag : 1;
  int : 0;
};
struct __attribute__((packed)) Packed {
  char mark;
  int count;
};
#pragma pack(push, 2)
struct PackedByPragma {
  char mark;
  double value;
};
#pragma pack(pop)
struct __align__(64) Aligned {
  char mark;
};

template <class Base>
struct Derived : Base {
  char last;
};

template <class Member>
struct Between {
  char first;
  Member member;
  char last;
};

template <class... Types>
constexpr std::array<size_t, 3 * sizeof...(Types)> layouts_of{sizeof(Types)..., alignof(Types)...,
                                                              offsetof(Types, last)...};

constexpr auto kLayouts =
    layouts_of<Derived<BuiltOnHost>, Derived<BuiltOnDevice>, Derived<VirtualOnHost>,
               Derived<VirtualOnDevice>, Derived<Empty>, Derived<Bits>, Between<Packed>,
               Between<PackedByPragma>, Between<Aligned>, Between<long>, Between<wchar_t>,
               Between<__int128>, Between<std::max_align_t>, Between<int Empty::*>,
               Between<void (Empty::*)()>, Between<__half2>, Between<float3>, Between<double2>,
               Between<dim3>, Between<std::tuple<char, double, Empty>>,
               Between<std::optional<long>>, Between<std::vector<int>>>;

#ifdef LAYOUTS
constexpr bool has_layouts(const decltype(kLayouts)& expected) {
  for (size_t index = 0; index < expected.size(); ++index) {
    if (kLayouts[index] != expected[index]) return false;
  }
  return true;
}

#ifdef __CUDA_ARCH__
static_assert(has_layouts({LAYOUTS}), "the GPU has other layouts");
#endif
#endif

__global__ void gives_the_file_a_device_side() {}

std::vector<size_t> host_layouts() { return {kLayouts.begin(), kLayouts.end()}; }
