#include "runtime/ops/generation/decoder.h"
#include "runtime/ops/generation/ops.h"
#include "runtime/ops/generation/rotary.h"
#include "tests/support/op_test.h"

namespace ds_jit::testing::generation {
namespace {

using namespace runtime::generation;

constexpr const char* kLayerNodes = "project attend project project project";

struct Generating : OpTest {
  static constexpr std::int64_t kWidth = 64;

  Generating() : OpTest(op) {}

  // A gated stack is built like Llama, and any other like GPT-2.
  Stack stack(bool gated, int layers = 1, int head_size = 16) {
    const auto linear = [&](std::int64_t outputs, std::int64_t inputs) -> Linear {
      if (gated) return {array({outputs, inputs}, dtype)};
      return {array({inputs, outputs}, dtype).transposed(0, 1), array({outputs}, dtype)};
    };
    const auto norm = [&] {
      return Norm{array({kWidth}, dtype), gated ? Array() : array({kWidth}, dtype), 0.5};
    };
    Stack made{.final_norm = norm(), .heads = 4, .kv_heads = gated ? 2 : 4, .head_size = head_size};
    const std::int64_t keys = std::int64_t{made.kv_heads} * head_size;
    for (int i = 0; i < layers; ++i) {
      made.layers.push_back(
          {.attention_norm = norm(),
           .qkv = gated ? Linears{linear(made.context_width(), kWidth), linear(keys, kWidth),
                                  linear(keys, kWidth)}
                        : Linears{linear(made.qkv_width(), kWidth)},
           .scale = 0.25,
           .attention_output = linear(kWidth, made.context_width()),
           .mlp_norm = norm(),
           .up = gated ? Linears{linear(mlp_width, kWidth), linear(mlp_width, kWidth)}
                       : Linears{linear(mlp_width, kWidth)},
           .activation = gated ? Activation::kSilu : Activation::kTanhGelu,
           .down = linear(kWidth, mlp_width)});
    }
    return made;
  }

  Request request(std::int64_t batch, std::int64_t tokens, Past past = {}) {
    return {.embeddings = array({batch, tokens, kWidth}, dtype),
            .past = std::move(past),
            .attend = [this](int, const Array& queries, const Array& keys, const Array&) {
              attended_keys.push_back(keys);
              return host.empty(queries.shape, queries);
            }};
  }

  // As the caller would hold it after a call that added these tokens.
  static Past past_of(const Decoder::Result& result, std::int64_t tokens) {
    const KvBuffer& cache = result.cache;
    Past past{.memory = cache.memory(), .used = cache.used() + tokens};
    for (int i = 0; i < cache.memory().shape[0]; ++i) {
      past.tensors.push_back(cache.part_of(i / 2, i % 2, tokens));
    }
    return past;
  }

  std::vector<Call> take_first_token(const std::string& before = "") {
    return take(before + kLayerNodes + " start_token normalize");
  }

  // A large batch has a kernel for each norm, whose result the projection after it takes.
  std::vector<Call> take_all_but_norms(int batch) {
    const char* of_heads = dtype == DType::kFloat32 ? "project" : "project_held";
    std::vector<Call> made = take(format_text(
        "normalize_rows {0} attend {0} normalize_rows project project start_token normalize",
        of_heads));
    for (const int i : {4, 0}) {
      const auto projection = made[i + 1].argument<Projection>();
      CHECK(made[i].blocks() == batch);
      CHECK(made[i].argument<RowNorm>().output == projection.input);
      CHECK(projection.norm.gamma == nullptr);
      made.erase(made.begin() + i);
    }
    return made;
  }

  DType dtype = DType::kFloat32;
  std::int64_t mlp_width = 4128;
  std::vector<Array> attended_keys;
};

TEST_CASE_FIXTURE(Generating, "a token's graph covers every output, for each dtype and batch") {
  for (const DType each : runtime::kFloatTypes) {
    dtype = each;
    for (const bool gated : {false, true}) {
      const Stack model = stack(gated, 1, gated ? 72 : 64);
      Decoder decoder(host, model);
      for (const auto [batch, rows] : {std::pair{1, 1}, {2, 4}, {4, 4}, {5, 16}, {16, 16}}) {
        decoder.run(host, request(batch, 1));
        const std::vector<Call> made =
            rows == kMaxRows ? take_all_but_norms(batch) : take_first_token();
        const std::array widths{model.qkv_width(), std::int64_t{0}, kWidth, mlp_width, kWidth};
        for (const int i : {0, 2, 3, 4}) {
          const auto given = made[i].argument<Projection>();
          const bool is_held = rows == kMaxRows && dtype != DType::kFloat32 && i <= 2;
          const int tiles =
              is_held && widths[i] / kTileOutputs > stand_in::kMultiprocessors ? 2 : 1;
          CHECK(made[i].variant ==
                format_text("{}/{}/{}", name_of(dtype), gated ? 0 : 1, is_held ? tiles : rows));
          CHECK(given.outputs == widths[i]);
          CHECK(made[i].blocks() * tiles * kTileOutputs == widths[i] * (gated && i == 3 ? 2 : 1));
          CHECK(made[i].threads() >= batch * kTileOutputs);
          CHECK(made[i].threads() <= kThreads);
        }
        CHECK(made[3].geometry.grid[1] == 1);
        CHECK(made[4].geometry.grid[1] >= 3);
        CHECK(made[4].geometry.grid[1] <= kMaxInputSplits);
        const auto attention = made[1].argument<TokenAttention>();
        const int shared = dtype == DType::kFloat32 ? 1 : kSharedQueries;
        CHECK(made[1].variant == format_text("{}/{}", name_of(dtype), gated ? 128 : 64));
        check_covers(attention.blocks_in_group, shared, model.heads / model.kv_heads);
        CHECK(made[1].geometry.grid[1] == model.kv_heads * attention.blocks_in_group);
        CHECK(made[1].geometry.grid[2] == batch);
        const auto start = made[5].argument<TokenStart>();
        CHECK(start.arrival_count >=
              std::max(std::int64_t{batch} * made[1].geometry.grid[1], made[4].blocks()));
        CHECK(start.packets * 16 == batch * kWidth * traits_of(dtype).size);
        CHECK(made[5].blocks() * made[5].threads() >= std::max(start.packets, start.arrival_count));
      }
    }
  }
}

TEST_CASE_FIXTURE(Generating, "a large batch holds small matrices, if kernels can overlap") {
  mlp_width = std::int64_t{32} * stand_in::kMultiprocessors;
  for (const DType each : runtime::kHalfTypes) {
    dtype = each;
    for (const bool gated : {false, true}) {
      Decoder(host, stack(gated)).run(host, request(kMaxRows, 1));
      const std::vector<Call> made = take(
          "normalize_rows project_held attend project_held normalize_rows project_held "
          "project_held "
          "start_token normalize");
      const Call& up = made[5];
      CHECK(up.variant == format_text("{}/{}/2", name_of(dtype), gated ? 0 : 1));
      CHECK(up.blocks() * 2 * kTileOutputs == mlp_width * (gated ? 2 : 1));
      CHECK(up.threads() == kThreads);
      const Call& down = made[6];
      CHECK(down.variant == format_text("{}/{}/1", name_of(dtype), gated ? 0 : 1));
      CHECK(down.blocks() * kTileOutputs == kWidth);
      check_covers(down.geometry.grid[1],
                   std::int64_t{kWarps} * kStepsInChunk<kMaxRows> * kStepBytes, 2 * mlp_width);
    }
  }
}

TEST_CASE_FIXTURE(Generating, "a large batch streams small matrices, if kernels cannot overlap") {
  device = {0}, dtype = DType::kFloat16;
  Decoder(host, stack(false)).run(host, request(kMaxRows, 1));
  take(
      "normalize_rows project attend project normalize_rows project project start_token normalize");
}

TEST_CASE_FIXTURE(Generating, "each kernel of a token reads what the one before it wrote") {
  const Stack model = stack(true);
  Decoder(host, model).run(host, request(1, 1));
  const std::vector<Call> made = take_first_token();
  const auto qkv = made[0].argument<Projection>();
  const auto attention = made[1].argument<TokenAttention>();
  const auto output = made[2].argument<Projection>();
  const auto up = made[3].argument<Projection>();
  const auto down = made[4].argument<Projection>();
  CHECK(qkv.input == made[5].argument<TokenStart>().embeddings_of_graph);
  CHECK(qkv.norm.gamma == address(model.layers[0].attention_norm.gamma));
  CHECK(qkv.matrices[2].weight == address(model.layers[0].qkv[2].weight));
  CHECK(attention.qkv == qkv.output);
  CHECK(attention.state == made[5].argument<TokenStart>().state_of_graph);
  CHECK(output.input == attention.output);
  CHECK(output.residual == qkv.input);
  CHECK(up.input == output.output);
  CHECK(up.gated);
  CHECK(down.input == up.output);
  CHECK(down.residual == output.output);
  CHECK(made[6].argument<inference::Normalization>().input == down.output);
}

TEST_CASE_FIXTURE(Generating, "a graph serves many positions, and each stream has its own") {
  {
    Decoder decoder(host, stack(false));
    Past past = past_of(decoder.run(host, request(2, 1)), 1);
    take_first_token();
    for (const int used : {1, 2}) {
      Request next = request(2, 1, past);
      next.mask = array({2, used + 4}, DType::kInt64);
      past = past_of(decoder.run(host, next), 1);
      const TokenState state = take("start_token normalize")[0].argument<TokenStart>().state;
      CHECK(state.cache.data == address(next.past.memory));
      CHECK(state.cache.used == used);
      CHECK(state.mask == address(next.mask.narrowed(1, 3, 1)));
      CHECK(state.mask_stride == used + 4);
    }
    CHECK(driver.graph_launches == 3);
    host.on_side_stream = true;
    decoder.run(host, request(2, 1));
    take_first_token();
    CHECK(driver.graph_stream == host.current_stream(kGpu.index));
    CHECK(driver.graphs == 4);
  }
  CHECK(driver.graphs == 0);
}

TEST_CASE_FIXTURE(Generating, "a long sequence is split, as far as the GPU has room") {
  const Stack model = stack(false);
  CHECK(TokenGraph::splits_for(model, 1, 256) == 1);
  CHECK(TokenGraph::splits_for(model, 1, 257) == 4);
  CHECK(TokenGraph::splits_for(model, 1, 1 << 20) == 16);
  CHECK(TokenGraph::splits_for(model, 2, 1 << 20) == 2 * stand_in::kMultiprocessors / 8);

  const Array keys = array({1, 4, 256, 16});
  Decoder(host, model).run(host, request(1, 1, {{keys, keys}}));
  CHECK(take_first_token("copy copy ")[3].blocks() == 4);
}

TEST_CASE_FIXTURE(Generating, "kernels overlap only if they were compiled for sm_90 or later") {
  Decoder(host, stack(false, 2)).run(host, request(1, 1));
  CHECK(driver.programmatic_edges == 9);
  CHECK(driver.plain_edges == 0);

  driver.on_launch = nullptr;
  const runtime::Kernel older = kernel_from("__global__ void k() {}", "k");
  runtime::cuda::KernelChain chain(0);
  for (int i = 0; i < 3; ++i) older.append_to(chain, host, {}, {});
  CHECK(driver.programmatic_edges == 9);
  CHECK(driver.plain_edges == 2);
}

TEST_CASE_FIXTURE(Generating, "a prompt goes to cuBLAS and to the framework's attention") {
  for (const DType each : runtime::kFloatTypes) {
    dtype = each;
    const Stack fused = stack(false);
    const Decoder::Result result = Decoder(host, fused).run(host, request(2, 3));
    const auto heads =
        take("normalize gemm prepare_prompt gemm normalize gemm sum gemm normalize")[2];
    const auto given = heads.argument<PromptHeads>();
    CHECK(given.biases[2] == address(fused.layers[0].qkv[0].bias.narrowed(0, 128, 64)));
    CHECK(given.cache.data == address(result.cache.memory()));
    CHECK(heads.blocks() == 6);
    check_covers(heads.geometry.grid[1], kWarps, 12);
    CHECK(attended_keys.back().shape == Extents{2, 4, 3, 16});
    CHECK(result.states.last.shape == Extents{2, 3, kWidth});

    Decoder(host, stack(true)).run(host, request(kMaxRows + 1, 1));
    take("normalize gemm gemm gemm prepare_prompt gemm normalize gemm gemm gate gemm normalize");
  }
}

TEST_CASE_FIXTURE(Generating, "without a cache, the layers take turns in one layer's memory") {
  Request alone = request(1, 1);
  alone.keeps_cache = false;
  alone.keeps_layer_inputs = true;
  const Decoder::Result result = Decoder(host, stack(false, 3)).run(host, alone);
  CHECK(result.cache.memory().shape == Extents{2, 1, 4, 1, 16});
  CHECK(address(attended_keys.at(2)) == address(attended_keys[0]));
  const std::vector<Array>& inputs = result.states.layer_inputs;
  CHECK(address(inputs.at(0)) == address(alone.embeddings));
  CHECK(std::set{address(inputs[0]), address(inputs.at(1)), address(inputs.at(2))}.size() == 3);
}

TEST_CASE_FIXTURE(Generating, "keys that are not the buffer's last views are copied in") {
  Stack model = stack(true, 2);
  model.layers[0].window = 3;
  Decoder decoder(host, model);
  const Past own = past_of(decoder.run(host, request(2, 5)), 5);
  std::ranges::copy(values_of(numbered(own.memory.shape)),
                    reinterpret_cast<float*>(own.memory.data));
  const auto changed = [&](const auto& change) {
    Past past = own;
    for (Array& tensor : past.tensors) tensor = change(tensor, &tensor - past.tensors.data());
    const Decoder::Result result = decoder.run(host, request(past.tensors[0].shape[0], 2, past));
    for (int i = 0; i < 4; ++i) {
      CHECK(values_of(result.cache.part_of(i / 2, i % 2, 0)) == values_of(past.tensors[i]));
    }
    return result.cache.memory().data != own.memory.data;
  };
  CHECK_FALSE(changed([](const Array& each, auto) { return each; }));
  CHECK_FALSE(
      changed([](const Array& each, auto i) { return i < 2 ? each.narrowed(2, 3, 2) : each; }));
  CHECK(changed([](const Array& each, auto) { return each.narrowed(2, 0, 4); }));
  CHECK(changed([](const Array& each, auto) { return each.narrowed(0, 0, 1); }));
  CHECK(changed([](const Array& each, auto) { return each.transposed(0, 1); }));
  CHECK(changed([&](const Array& each, auto i) { return i == 3 ? host.clone(each) : each; }));

  const std::int64_t spare = KvBuffer::kSpareSlots;
  CHECK(address(decoder.run(host, request(2, spare, own)).cache.memory()) == address(own.memory));
  CHECK(decoder.run(host, request(2, spare + 1, own)).cache.memory().shape[3] == 6 + (2 * spare));
}

TEST_CASE_FIXTURE(Generating, "a request that does not fit the stack is refused") {
  Decoder decoder(host, stack(true));
  const auto run = [&](const auto& change) {
    Request changed = request(2, 1);
    change(changed);
    return decoder.run(host, changed);
  };
  const auto with = [&](Array Request::* member, const Array& value) {
    return run([&](Request& changed) { changed.*member = value; });
  };
  const auto after = [&](const std::vector<Array>& tensors) {
    return run([&](Request& changed) { changed.past.tensors = tensors; });
  };
  const Array keys = array({2, 2, 3, 16});
  CHECK_REFUSED(Refusal, "as [batch, tokens, 64]", with(&Request::embeddings, array({2, 1, 32})));
  CHECK_REFUSED(Refusal, "in the batch is 0", with(&Request::embeddings, array({2, 0, 64})));
  CHECK_REFUSED(Refusal, "is on cpu", with(&Request::embeddings, on_cpu({2, 1, 64})));
  CHECK_REFUSED(Refusal, "give it [2, 1, 16]", with(&Request::rotary, array({2, 1, 8})));
  CHECK_REFUSED(Refusal, "attention_mask is float32", with(&Request::mask, array({2, 1})));
  CHECK_REFUSED(Refusal, "batch size is 1", with(&Request::mask, array({1, 1}, DType::kBool)));
  CHECK_REFUSED(Refusal, "length is 0", with(&Request::mask, array({2, 0}, DType::kBool)));
  CHECK_REFUSED(Refusal, "has 1 tensors", after({keys}));
  CHECK_REFUSED(Refusal, "give it [2, 2, 3, 16]", after({keys, array({2, 2, 4, 16})}));
  CHECK_REFUSED(Refusal, "the cache is float16", after({keys, array(keys.shape, DType::kFloat16)}));
  driver.capturing = true;
  CHECK_REFUSED(Refusal, "being captured", run([](Request&) {}));
}

TEST_CASE_FIXTURE(Generating, "a stack that the kernels cannot take is refused") {
  const auto make = [&](const auto& change) {
    Stack changed = stack(true);
    change(changed, changed.layers[0]);
    const Decoder decoder(host, changed);
  };
  const auto with_down = [&](const Array& weight) {
    make([&](Stack&, Layer& layer) { layer.down.weight = weight; });
  };
  CHECK_REFUSED(ValueError, "multiple of 32", with_down(array({kWidth, 48})));
  CHECK_REFUSED(ValueError, "not aligned", with_down(unaligned({kWidth, mlp_width})));
  CHECK_REFUSED(ValueError, "strided", with_down(with_gaps({kWidth, mlp_width})));
  CHECK_REFUSED(ValueError, "give it [32, 64]", with_down(array({kWidth, 32})));
  CHECK_REFUSED(TypeError, "one dtype", with_down(array({kWidth, mlp_width}, DType::kFloat16)));
  CHECK_REFUSED(ValueError, "head size is 136", Decoder(host, stack(true, 1, 136)));
  CHECK_REFUSED(ValueError, "divisor", make([](Stack& all, Layer&) { all.kv_heads = 3; }));
  CHECK_REFUSED(ValueError, "need a gate", make([](Stack&, Layer& layer) { layer.up.pop_back(); }));
  CHECK_REFUSED(ValueError, "gated MLP has a bias",
                make([&](Stack&, Layer& layer) { layer.up[1].bias = array({mlp_width}); }));
  driver.version = 11080;
  CHECK_REFUSED(ValueError, "install 525", Decoder(host, stack(true)));
}

TEST_CASE_FIXTURE(Generating, "the rotary table has a thread for each angle") {
  const Array positions = array({2, 50}, DType::kInt64);
  const Array table = rotary_table(host, positions, array({8}), 2);
  const Call call = take_one("tabulate_angles");
  CHECK(table.shape == Extents{2, 50, 16});
  check_covers(call.blocks(), call.threads(), 800);
  CHECK(rotary_arguments(table).batch_stride == 800);
  CHECK(rotary_arguments(table.narrowed(0, 0, 1)).batch_stride == 0);
  for (const DType each : runtime::kFloatTypes) {
    rotary_table(host, positions, array({8}, each), 2);
    CHECK(take_one("tabulate_angles").variant == name_of(each));
  }
  CHECK_REFUSED(TypeError, "position_ids is float32", rotary_table(host, table.at(0), table, 1));
}

}  // namespace
}  // namespace ds_jit::testing::generation
