#include "integers.h"

namespace ds_jit::quantization {

// With `Bits`, it leaves out the other width and the error feedback.
template <class T, int Lanes, int Bits = 0, class Fetch>
__forceinline__ void quantize_group(const Quantization& job, int64_t group, const Fetch& fetch) {
  using Packet = gpu::Packet<T, Lanes>;
  const Integers& output = job.output;
  const int bits = Bits != 0 ? Bits : output.bits;
  const int64_t start = group * job.matrix.columns;
  const int width = gpu::this_width(job.matrix);
  const auto row = gpu::hold_row<Lanes>(width, fetch, [&](const Packet& values, int column) {
    if (Bits != 0 || job.error == nullptr) return values;
    const Packet error = Packet::at(job.error, start + column);
    return gpu::packet_of<T, Lanes>([&](int i) { return values[i] + error[i]; });
  });

  const Range range(row, output.asymmetric);
  const float span = range.high - range.low;
  const float scale = span == 0 ? 1 : __fdividef(static_cast<float>(1 << bits), span);
  const Grid grid{__fdividef(1, scale), output.asymmetric ? (range.high + range.low) / 2 : 0};
  if (threadIdx.x == 0 && width > 0) grid.store(output, group);

  row.each([&](const Packet& values, int column) {
    const auto codes = gpu::packet_of<int, Lanes>(
        [&](int i) { return nearest_code((values[i] - grid.centre) * scale, bits); });
    if (bits == 8) {
      Codes<8, Lanes>::of(codes).store_at(output.codes, start + column);
    } else {
      Codes<4, Lanes>::of(codes).store_at(output.codes, start + column);
    }
    if (Bits != 0 || job.error == nullptr) return;
    const Packet error = Packet::at(job.error, start + column);
    gpu::packet_of<T, Lanes>([&](int i) {
      const float lost = values[i] - T(grid.value_of(codes[i]));
      return fmaf(1 - job.error_decay, lost, job.error_decay * error[i]);  // DeepSpeed's order.
    }).store_at(job.error, start + column);
  });
}

__forceinline__ int64_t swizzled(const Swizzle& swizzle, int64_t group) {
  if (swizzle.nodes * swizzle.devices == 1) return group;
  const int64_t run = group / swizzle.run;
  const int slice = static_cast<int>(run) % swizzle.slices;
  const int partition = static_cast<int>(run) / swizzle.slices;
  const int64_t device = (int64_t{slice} * swizzle.devices) + (partition % swizzle.devices);
  return group + (((device * swizzle.nodes) + (partition / swizzle.devices) - run) * swizzle.run);
}

template <class T, int Lanes, int Bits = 0>
__forceinline__ void quantize_input(const Quantization& job) {
  const int64_t start = gpu::this_row() * job.matrix.columns;
  quantize_group<T, Lanes, Bits>(job, swizzled(job.swizzle, gpu::this_row()), [&](int column) {
    return gpu::Packet<T, Lanes>::at(job.input, start + column);
  });
}

template <class T>
__global__ void __launch_bounds__(gpu::kMaxRowThreads, 2) quantize(const Quantization job) {
  job.matrix.packed ? quantize_input<T, gpu::kLanesOf<T>>(job)
                    : quantize_input<T, kLooseLanes>(job);
}

// The usual cases, packed and without feedback, compile in half the time on their own.
template <class T>
__global__ void __launch_bounds__(gpu::kMaxRowThreads, 2) quantize_8(const Quantization job) {
  quantize_input<T, gpu::kLanesOf<T>, 8>(job);
}

template <class T>
__global__ void __launch_bounds__(gpu::kMaxRowThreads, 2) quantize_4(const Quantization job) {
  quantize_input<T, gpu::kLanesOf<T>, 4>(job);
}

// Every addend and every partial sum is rounded to T, as DeepSpeed's are.
template <class T, int Lanes>
__forceinline__ void quantize_sum(const Quantization& job) {
  const int64_t part_size = job.matrix.rows * job.matrix.columns;
  const int64_t part_groups = part_size / job.part_group;
  quantize_group<T, Lanes>(job, gpu::this_row(), [&](int column) {
    const int64_t index = (gpu::this_row() * job.matrix.columns) + column;
    const int64_t group = index / job.part_group;
    gpu::Packet<T, Lanes> sum{};
#pragma unroll 1
    for (int part = 0; part < job.parts; ++part) {
      const Grid grid = Grid::of(job.addends, (part * part_groups) + group);
      const auto add = [&](const auto& codes) {
        sum = gpu::packet_of<T, Lanes>(
            [&](int i) { return sum[i] + T(grid.value_of(codes.as_signed(i))); });
      };
      if (job.addends.bits == 8) {
        add(Codes<8, Lanes>::at(job.addends.codes, (part * part_size) + index));
      } else {
        add(Codes<4, Lanes>::at(job.addends.codes, (part * part_size) + index));
      }
    }
    return sum;
  });
}

template <class T>
__global__ void __launch_bounds__(gpu::kMaxRowThreads, 1) reduce(const Quantization job) {
  job.matrix.packed ? quantize_sum<T, gpu::kLanesOf<T>>(job) : quantize_sum<T, kLooseLanes>(job);
}

}  // namespace ds_jit::quantization
