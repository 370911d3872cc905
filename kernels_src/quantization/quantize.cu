#include "integers.h"

namespace ds_jit::quantization {

// One group's way from values to codes.
struct Encoder {
  __forceinline__ Encoder(const Range& range, int bits, bool asymmetric)
      : bits(bits),
        scale(range.span() == 0 ? 1 : __fdividef(static_cast<float>(1 << bits), range.span())),
        grid{__fdividef(1, scale), asymmetric ? (range.high + range.low) / 2 : 0} {}

  template <int Lanes, class Packet>
  __forceinline__ auto codes_of(const Packet& values) const {
    return gpu::packet_of<int, Lanes>(
        [&](int i) { return nearest_code((values[i] - grid.centre) * scale, bits); });
  }

  int bits;
  float scale;
  Grid grid;
};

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

  const Encoder encoder(Range(row, output.asymmetric), bits, output.asymmetric);
  if (threadIdx.x == 0 && width > 0) encoder.grid.store(output, group);

  row.each([&](const Packet& values, int column) {
    const auto codes = encoder.codes_of<Lanes>(values);
    if (bits == 8) {
      Codes<8, Lanes>::of(codes).store_at(output.codes, start + column);
    } else {
      Codes<4, Lanes>::of(codes).store_at(output.codes, start + column);
    }
    if (Bits != 0 || job.error == nullptr) return;
    const Packet error = Packet::at(job.error, start + column);
    gpu::packet_of<T, Lanes>([&](int i) {
      const float lost = values[i] - T(encoder.grid.value_of(codes[i]));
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

// A thread's kRunLength values of a short group.
template <class T>
struct Run {
  static constexpr int kLanes = gpu::kLanesOf<T>;
  static constexpr int kPackets = kRunLength / kLanes;

  template <class Visit>
  __forceinline__ void each_value(const Visit& visit) const {
    if (!is_present) return;
    unrolled<kRunLength>([&](int i) { visit(packets[i / kLanes][i % kLanes]); });
  }

  template <int Bits>
  __forceinline__ void encode(const Encoder& encoder, void* codes, int64_t index) const {
    Codes<Bits, kLanes> parts[kPackets];
    unrolled<kPackets>(
        [&](int i) { parts[i] = Codes<Bits, kLanes>::of(encoder.codes_of<kLanes>(packets[i])); });
    Codes<Bits, kRunLength> whole;
    memcpy(&whole, parts, sizeof(whole));
    whole.store_at(codes, index);
  }

  bool is_present;
  gpu::Packet<T, kLanes> packets[kPackets];
};

template <class T>
__global__ void quantize_short(const Quantization job) {
  constexpr int kLanes = gpu::kLanesOf<T>;
  const Integers& output = job.output;
  const int column = static_cast<int>(threadIdx.x) * kRunLength;
  Run<T> run{column < gpu::this_width(job.matrix)};
  if (run.is_present) {
    const int64_t start = (gpu::this_row() * job.matrix.columns) + column;
    unrolled<Run<T>::kPackets>([&](int i) {
      run.packets[i] = gpu::Packet<T, kLanes>::at(job.input, start + (int64_t{i} * kLanes));
    });
  }
  const Encoder encoder(Range(run, output.asymmetric), output.bits, output.asymmetric);
  if (!run.is_present) return;

  const int64_t group = swizzled(job.swizzle, gpu::this_row());
  const int64_t index = (group * job.matrix.columns) + column;
  if (threadIdx.x == 0) encoder.grid.store(output, group);
  output.bits == 8 ? run.template encode<8>(encoder, output.codes, index)
                   : run.template encode<4>(encoder, output.codes, index);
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
