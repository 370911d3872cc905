#include "runtime/ops/generation/token_graph.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "runtime/op_support/geometry.h"
#include "runtime/ops/generation/ops.h"
#include "runtime/ops/generation/rotary.h"

namespace ds_jit::runtime::generation {
namespace {

constexpr int kFewRows = 4;
constexpr int kSmallHeadSize = 64;

// With more blocks for each multiprocessor, it is quicker to stream the weights than to hold them.
constexpr std::int64_t kMostHeldBlocks = 3;

// The second argument is 1 for weights of [inputs, outputs].
std::vector<TemplateArguments> each_layout(DTypes dtypes, std::initializer_list<int> numbers) {
  std::vector<TemplateArguments> variants;
  for (const TemplateArguments& layout : each_of(dtypes, {0, 1})) {
    for (const int number : numbers) variants.push_back({layout[0], layout[1], number});
  }
  return variants;
}

const ShippedKernel project_kernel({.file = "ops/generation/projection.cu",
                                    .function = "generation::project",
                                    .variants = each_layout(kFloatTypes, {1, kFewRows, kMaxRows}),
                                    .ops = {&op},
                                    .is_chosen_by_gpu = true});

const ShippedKernel held_kernel({.file = "ops/generation/held_projection.cu",
                                 .function = "generation::project_held",
                                 .variants = each_layout(kHalfTypes, {1, 2}),
                                 .ops = {&op},
                                 .least_architecture = cuda::kFirstToOverlap,
                                 .is_chosen_by_gpu = true});

const ShippedKernel attend_kernel({.file = "ops/generation/attention.cu",
                                   .function = "generation::attend",
                                   .variants = each_of(kFloatTypes, {kSmallHeadSize, kMaxHeadSize}),
                                   .ops = {&op}});

const ShippedKernel norm_kernel({.file = "ops/generation/norm.cu",
                                 .function = "generation::normalize_rows",
                                 .variants = each_of(kFloatTypes),
                                 .ops = {&op}});

const ShippedKernel start_token_kernel({.file = "ops/generation/inputs.cu",
                                        .function = "generation::start_token",
                                        .ops = {&op}});

// How many blocks attend for one sequence, in each split of its keys.
unsigned attention_blocks(const Stack& stack) {
  const int queries_in_block = stack.like().dtype == DType::kFloat32 ? 1 : kSharedQueries;
  return stack.kv_heads * ceil_divide(stack.heads / stack.kv_heads, queries_in_block);
}

const Kernel& attention_kernel(const Stack& stack) {
  const int size = stack.head_size <= kSmallHeadSize ? kSmallHeadSize : kMaxHeadSize;
  return attend_kernel.on(stack.like().device, {stack.like().dtype, size});
}

int tiles_of(const Projection& projection) {
  return projection.outputs * (projection.gated ? 2 : 1) / kTileOutputs;
}

std::int64_t chunks_of(const Projection& projection, DType dtype, int rows) {
  const std::int64_t steps = rows == kMaxRows ? kStepsInChunk<kMaxRows> : kStepsInChunk<1>;
  return ceil_divide(std::int64_t{projection.inputs} * traits_of(dtype).size, steps * kStepBytes);
}

std::int64_t widest_mlp(const Stack& stack) {
  return std::ranges::max(stack.layers, {}, [](const Layer& each) { return each.down.inputs(); })
      .down.inputs();
}

template <class Arguments>
void append(cuda::KernelChain& chain, Host& host, const Kernel& kernel,
            const cuda::Geometry& geometry, const Arguments& arguments) {
  const Argument argument = bytes_of(arguments);
  kernel.append_to(chain, host, geometry, {&argument, 1});
}

}  // namespace

// Idle blocks take the room in which later kernels would fetch their weights, so a short sequence
// gets few splits. The count rises in large steps, since each needs a graph of its own.
int TokenGraph::splits_for(const Stack& stack, std::int64_t batch, std::int64_t slots) {
  constexpr std::int64_t kBlocksInMultiprocessor = 2;
  constexpr std::int64_t kStep = 4;
  std::int64_t splits = 1;
  while (splits < kMostSplits && splits * kLeastKeysInSplit < slots) splits *= kStep;
  const std::int64_t room =
      kBlocksInMultiprocessor * cuda::multiprocessors_of(stack.like().device.index);
  return static_cast<int>(
      std::clamp<std::int64_t>(room / (attention_blocks(stack) * batch), 1, splits));
}

TokenGraph::TokenGraph(Host& host, const Stack& stack, std::int64_t batch, int splits)
    : stack_(stack),
      batch_(batch),
      attention_geometry_{.grid = {static_cast<unsigned>(splits), attention_blocks(stack),
                                   static_cast<unsigned>(batch)},
                          .block = {kThreads, 1, 1}},
      state_(host.empty({sizeof(TokenState)}, DType::kUInt8, stack.like().device)),
      multiprocessors_(cuda::multiprocessors_of(state_.device.index)),
      arrivals_(host.empty(
          {std::max(batch * attention_blocks(stack), kMostHeldBlocks * multiprocessors_)},
          DType::kInt32, state_.device)),
      partials_(host.empty({std::max(batch * stack.heads * splits * kPartialFloats,
                                     2 * kMostHeldBlocks * multiprocessors_ * kThreads)},
                           DType::kFloat32, state_.device)),
      layer_inputs_(host.empty({stack.depth() + 1, batch, 1, stack.width()}, stack.like())),
      qkv_(host.empty({batch, stack.qkv_width()}, stack.like())),
      context_(host.empty({batch, stack.context_width()}, stack.like())),
      attended_(host.empty({batch, stack.width()}, stack.like())),
      normalized_(host.empty({batch, stack.width()}, stack.like())),
      activated_(host.empty({batch, widest_mlp(stack)}, stack.like())),
      chain_(state_.device.index),
      holds_matrices_(may_hold_matrices(host)) {
  for (int index = 0; index < stack.depth(); ++index) {
    const Layer& layer = stack.layers[index];
    const Array input = layer_inputs_.at(index);
    append_projection(host, input, layer.qkv, qkv_, {.norm = &layer.attention_norm});
    append_attention(host, index);
    append_projection(host, context_, {&layer.attention_output, 1}, attended_, {.residual = input});
    append_projection(host, attended_, layer.up, activated_,
                      {.norm = &layer.mlp_norm, .activation = layer.activation});
    append_projection(host, activated_, {&layer.down, 1}, layer_inputs_.at(index + 1),
                      {.residual = attended_});
  }
}

void TokenGraph::append_projection(Host& host, const Array& input, std::span<const Linear> linears,
                                   const Array& output, const Extras& extras) {
  Projection projection{.input = input.data,
                        .rows = static_cast<int>(batch_),
                        .inputs = static_cast<int>(linears[0].inputs()),
                        .norm = extras.norm != nullptr ? weights_of(*extras.norm) : NormWeights{},
                        .gated = linears.size() == 2,
                        .activation = extras.activation,
                        .residual = extras.residual.data,
                        .output = output.data,
                        .partials = reinterpret_cast<float*>(partials_.data),
                        .arrivals = reinterpret_cast<unsigned*>(arrivals_.data)};
  int products = 0;
  for (size_t i = 0; i < linears.size(); ++i) {
    const int outputs = static_cast<int>(linears[i].outputs());
    projection.matrices[i] = {linears[i].weight.data, linears[i].bias.data, outputs};
    products += outputs;
  }
  projection.outputs = projection.gated ? products / 2 : products;

  int rows = batch_ <= kFewRows ? kFewRows : kMaxRows;
  if (batch_ == 1) rows = 1;
  if (rows == kMaxRows && extras.norm != nullptr) {
    append_norm(host, input, std::exchange(projection.norm, {}));
    projection.input = normalized_.data;
  }
  const int layout = linears[0].is_input_major() ? 1 : 0;
  if (holds_matrices_ && append_held(host, projection, layout)) return;

  const std::int64_t chunks = chunks_of(projection, input.dtype, rows);
  const std::int64_t finishing_warps = ceil_divide(batch_ * kTileOutputs, gpu::kWarp);
  const auto warps = std::clamp<std::int64_t>(chunks, finishing_warps, kWarps);
  const int tiles = tiles_of(projection);
  cuda::Geometry geometry = in_blocks(tiles, static_cast<unsigned>(warps * gpu::kWarp));
  if (extras.norm == nullptr) {  // A narrow matrix would otherwise leave much of the GPU idle.
    const std::int64_t room = (input.dtype == DType::kFloat32 ? 1 : 2) * multiprocessors_;
    const std::int64_t wanted = std::min(ceil_divide(chunks, warps), room / tiles);
    geometry.grid[1] = static_cast<unsigned>(std::clamp<std::int64_t>(wanted, 1, kMaxInputSplits));
  }
  append(chain_, host, project_kernel.on(input.device, {input.dtype, layout, rows}), geometry,
         projection);
}

bool TokenGraph::may_hold_matrices(Host& host) const {
  const Array& like = stack_.like();
  if (batch_ <= kFewRows || like.dtype == DType::kFloat32) return false;
  // It gains by leaving room for the next kernel, so kernels must be able to start early.
  const Function& attend = attention_kernel(stack_).prepare(host, jit::Style::kPlain, like.device);
  return chain_.can_start_early(attend.on_gpu());
}

bool TokenGraph::append_held(Host& host, const Projection& projection, int layout) {
  const Array& like = stack_.like();
  const std::int64_t splits = ceil_divide(chunks_of(projection, like.dtype, kMaxRows), kWarps);
  if (splits > (projection.gated ? 1 : kMaxInputSplits)) return false;

  const int tiles_in_block = tiles_of(projection) * splits > multiprocessors_ ? 2 : 1;
  for (const Projection::Matrix& matrix : projection.matrices) {
    if (matrix.outputs % (tiles_in_block * kTileOutputs) != 0) return false;
  }
  cuda::Geometry geometry = in_blocks(tiles_of(projection) / tiles_in_block, kThreads);
  geometry.grid[1] = static_cast<unsigned>(splits);
  if (geometry.grid[0] * splits > kMostHeldBlocks * multiprocessors_) return false;
  append(chain_, host, held_kernel.on(like.device, {like.dtype, layout, tiles_in_block}), geometry,
         projection);
  return true;
}

void TokenGraph::append_norm(Host& host, const Array& input, const NormWeights& norm) {
  const auto packets = static_cast<unsigned>(input.columns() / lanes_of(input.dtype));
  const unsigned threads =
      std::clamp<unsigned>(std::bit_ceil(packets), gpu::kWarp, gpu::kMaxRowThreads);
  append(chain_, host, norm_kernel.on(input.device, {input.dtype}), in_blocks(batch_, threads),
         RowNorm{input.data, static_cast<int>(input.columns()), norm, normalized_.data});
}

void TokenGraph::append_attention(Host& host, int layer) {
  const Layer& settings = stack_.layers[layer];
  append(chain_, host, attention_kernel(stack_), attention_geometry_,
         TokenAttention{
             .state = reinterpret_cast<const TokenState*>(state_.data),
             .qkv = qkv_.data,
             .heads = stack_.heads_of(settings),
             .layer = layer,
             .window = settings.window,
             .scale = settings.scale,
             .blocks_in_group = static_cast<int>(attention_geometry_.grid[1]) / stack_.kv_heads,
             .partials = partials_.data,
             .arrivals = reinterpret_cast<unsigned*>(arrivals_.data),
             .output = context_.data});
}

HiddenStates TokenGraph::run(Host& host, const Request& request, const KvBuffer& cache) {
  const Array& embeddings = request.embeddings;
  TokenStart start{
      .state = {.cache = cache.arguments(), .rotary = rotary_arguments(request.rotary)},
      .state_of_graph = reinterpret_cast<TokenState*>(state_.data),
      .embeddings = embeddings.data,
      .embeddings_of_graph = layer_inputs_.data,
      .packets = static_cast<int>(embeddings.size() / lanes_of(embeddings.dtype)),
      .arrivals = reinterpret_cast<unsigned*>(arrivals_.data),
      .arrival_count = static_cast<int>(arrivals_.size())};
  if (const Array& mask = request.mask) {
    const std::int64_t slots = cache.used() + 1;
    start.state.mask = mask.narrowed(1, mask.columns() - slots, slots).data;
    start.state.mask_stride = mask.strides[0];
    start.state.mask_is_int64 = mask.dtype == DType::kInt64;
  }
  const Device device = embeddings.device;
  launch(host, start_token_kernel.on(device, {}), device,
         by_words(std::max(start.packets, start.arrival_count)), start);
  chain_.launch(host.current_stream(device.index));

  const Operands operands(host, embeddings, "inputs_embeds");
  HiddenStates states{
      inference::Norm(operands, layer_inputs_.at(stack_.depth()), stack_.final_norm).run()};
  if (request.keeps_layer_inputs) {
    const Array copies = host.clone(layer_inputs_);
    for (int layer = 0; layer < stack_.depth(); ++layer) {
      states.layer_inputs.push_back(copies.at(layer));
    }
  }
  return states;
}

}  // namespace ds_jit::runtime::generation
