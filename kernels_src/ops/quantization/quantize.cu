#include "kernels_src/ops/quantization/integers.h"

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
__forceinline__ void quantize_group(const Quantization& args, int64_t group, const Fetch& fetch) {
  using Packet = gpu::Packet<T, Lanes>;
  const Integers& output = args.output;
  const int bits = Bits != 0 ? Bits : output.bits;
  const int64_t start = group * args.matrix.columns;
  const int width = gpu::this_width(args.matrix);
  const auto row = gpu::hold_row<Lanes>(width, fetch, [&](const Packet& values, int column) {
    if (Bits != 0 || args.error == nullptr) return values;
    const Packet error = Packet::at(args.error, start + column);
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
    // The step of an overflow is skipped, and its error would spoil every later one.
    if (Bits != 0 || args.error == nullptr || !isfinite(encoder.grid.step)) return;
    const Packet error = Packet::at(args.error, start + column);
    gpu::packet_of<T, Lanes>([&](int i) {
      const float lost = values[i] - T(encoder.grid.value_of(codes[i]));
      return fmaf(1 - args.error_decay, lost, args.error_decay * error[i]);  // DeepSpeed's order.
    }).store_at(args.error, start + column);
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
__forceinline__ void quantize_input(const Quantization& args) {
  const int64_t start = gpu::this_row() * args.matrix.columns;
  quantize_group<T, Lanes, Bits>(args, swizzled(args.swizzle, gpu::this_row()), [&](int column) {
    return gpu::Packet<T, Lanes>::at(args.input, start + column);
  });
}

template <class T>
__global__ void __launch_bounds__(gpu::kMaxRowThreads, 2) quantize(const Quantization args) {
  args.matrix.packed ? quantize_input<T, gpu::kLanesOf<T>>(args)
                     : quantize_input<T, kLooseLanes>(args);
}

// The usual cases, packed and without feedback, compile in half the time on their own.
template <class T, int Bits>
__global__ void __launch_bounds__(gpu::kMaxRowThreads, 2) quantize_packed(const Quantization args) {
  quantize_input<T, gpu::kLanesOf<T>, Bits>(args);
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
__global__ void quantize_short(const Quantization args) {
  constexpr int kLanes = gpu::kLanesOf<T>;
  const Integers& output = args.output;
  const int column = static_cast<int>(threadIdx.x) * kRunLength;
  Run<T> run{column < gpu::this_width(args.matrix)};
  if (run.is_present) {
    const int64_t start = (gpu::this_row() * args.matrix.columns) + column;
    unrolled<Run<T>::kPackets>([&](int i) {
      run.packets[i] = gpu::Packet<T, kLanes>::at(args.input, start + (int64_t{i} * kLanes));
    });
  }
  const Encoder encoder(Range(run, output.asymmetric), output.bits, output.asymmetric);
  if (!run.is_present) return;

  const int64_t group = swizzled(args.swizzle, gpu::this_row());
  const int64_t index = (group * args.matrix.columns) + column;
  if (threadIdx.x == 0) encoder.grid.store(output, group);
  output.bits == 8 ? run.template encode<8>(encoder, output.codes, index)
                   : run.template encode<4>(encoder, output.codes, index);
}

// Every addend and every partial sum is rounded to T, as DeepSpeed's are.
template <class T, int Lanes>
__forceinline__ void quantize_sum(const Quantization& args) {
  const int64_t part_size = args.matrix.rows * args.matrix.columns;
  const int64_t part_groups = part_size / args.part_group;
  quantize_group<T, Lanes>(args, gpu::this_row(), [&](int column) {
    const int64_t index = (gpu::this_row() * args.matrix.columns) + column;
    const int64_t group = index / args.part_group;
    gpu::Packet<T, Lanes> sum{};
#pragma unroll 1
    for (int part = 0; part < args.parts; ++part) {
      const Grid grid = Grid::of(args.addends, (part * part_groups) + group);
      const auto add = [&](const auto& codes) {
        sum = gpu::packet_of<T, Lanes>(
            [&](int i) { return sum[i] + T(grid.value_of(codes.as_signed(i))); });
      };
      if (args.addends.bits == 8) {
        add(Codes<8, Lanes>::at(args.addends.codes, (part * part_size) + index));
      } else {
        add(Codes<4, Lanes>::at(args.addends.codes, (part * part_size) + index));
      }
    }
    return sum;
  });
}

template <class T>
__global__ void __launch_bounds__(gpu::kMaxRowThreads, 1) reduce(const Quantization args) {
  args.matrix.packed ? quantize_sum<T, gpu::kLanesOf<T>>(args) : quantize_sum<T, kLooseLanes>(args);
}

}  // namespace ds_jit::quantization
