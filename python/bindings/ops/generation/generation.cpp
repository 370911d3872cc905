// The private functions behind ds_jit.inject. ds_jit/_generation/weights.py defines the objects
// that describe a stack.

#include "python/bindings/core/op_binding.h"
#include "python/bindings/ops/generation/snapshot.h"
#include "python/bindings/torch/arrays.h"
#include "runtime/ops/generation/decoder.h"
#include "runtime/ops/generation/ops.h"
#include "runtime/ops/generation/rotary.h"

namespace ds_jit::python::generation {
namespace {

using namespace runtime::generation;

// The array does not keep the weight alive, or a model could not free it. Whoever holds the decoder
// must check a Snapshot before each call.
Array borrowed_weight(py::handle tensor) {
  if (tensor.is_none()) return {};
  Array array = array_of(tensor, {"a weight"});
  array.owner = owner_of(py::none());
  return array;
}

Norm read_norm(py::handle norm) {
  if (norm.is_none()) return {};
  return {borrowed_weight(norm.attr("weight")), borrowed_weight(norm.attr("bias")),
          norm.attr("epsilon").cast<float>()};
}

Linear read_linear(py::handle linear) {
  return {borrowed_weight(linear.attr("weight")), borrowed_weight(linear.attr("bias"))};
}

template <class Read>
auto read_each(py::handle objects, const Read& read) {
  std::vector<decltype(read(objects))> all;
  for (const py::handle object : objects) all.push_back(read(object));
  return all;
}

Activation activation_named(const std::string& name) {
  if (name == "relu") return Activation::kRelu;
  if (name == "tanh_gelu") return Activation::kTanhGelu;
  if (name == "gelu") return Activation::kExactGelu;
  if (name == "silu") return Activation::kSilu;
  fail<ValueError>("there is no activation '{}'", name);
}

Layer read_layer(py::handle layer) {
  return {.attention_norm = read_norm(layer.attr("attention_norm")),
          .qkv = read_each(layer.attr("qkv"), read_linear),
          .query_norm = read_norm(layer.attr("query_norm")),
          .key_norm = read_norm(layer.attr("key_norm")),
          .scale = layer.attr("scale").cast<float>(),
          .window = layer.attr("window").cast<int>(),
          .attention_output = read_linear(layer.attr("attention_output")),
          .mlp_norm = read_norm(layer.attr("mlp_norm")),
          .up = read_each(layer.attr("up"), read_linear),
          .activation = activation_named(layer.attr("activation").cast<std::string>()),
          .down = read_linear(layer.attr("down"))};
}

std::unique_ptr<Decoder> make_decoder(py::handle stack) {
  if (!py::hasattr(stack, "layers")) refuse_argument(stack, {"stack"}, "one of the op's Stack");
  return std::make_unique<Decoder>(torch_host(),
                                   Stack{.layers = read_each(stack.attr("layers"), read_layer),
                                         .final_norm = read_norm(stack.attr("final_norm")),
                                         .heads = stack.attr("heads").cast<int>(),
                                         .kv_heads = stack.attr("kv_heads").cast<int>(),
                                         .head_size = stack.attr("head_size").cast<int>()});
}

// Returns the last hidden state, the layers' inputs, the cache's memory, its count of used slots,
// and each layer's first slot. A refusal is returned too, as a str, so that no error can pass for
// one.
py::object decode(Decoder& decoder, const Array& embeddings, const Array& rotary, const Array& mask,
                  const py::sequence& past, const Array& memory, std::int64_t used,
                  py::handle attend, bool allow_tf32, bool use_cache,
                  bool output_hidden_states) try {
  const auto read_cached = [](py::handle tensor) { return array_of(tensor, {"the cache"}); };
  const auto [states, cache] = decoder.run(
      torch_host(),
      {.embeddings = embeddings,
       .rotary = rotary,
       .mask = mask,
       .past = {read_each(past, read_cached), memory, used},
       .attend =
           [attend](int layer, const Array& queries, const Array& keys, const Array& values) {
             return array_of(attend(layer, queries, keys, values), {"attention's result"});
           },
       .tf32 = allow_tf32 ? runtime::Tf32::kAllowed : runtime::Tf32::kForbidden,
       .keeps_cache = use_cache,
       .keeps_layer_inputs = output_hidden_states});
  return py::make_tuple(states.last, states.layer_inputs, cache.memory(),
                        cache.used() + embeddings.shape[1], cache.starts());
} catch (const Refusal& refusal) {
  return py::str(refusal.what());
}

const OpBinding generation_binding(runtime::generation::op, [](py::module_& module) {
  // Threads that race to load the op may each get here.
  if (py::detail::get_type_info(typeid(Decoder)) == nullptr) {
    const py::class_<Decoder> decoder(module, "_Decoder", py::module_local());
    const py::class_<Snapshot> snapshot(module, "_Snapshot", py::module_local());
  }
  define(module, "_decoder(stack)", make_decoder);
  define(module,
         "_decode(decoder, inputs_embeds, rotary, attention_mask, past, memory, used, attend, "
         "allow_tf32, use_cache, output_hidden_states)",
         decode);
  define(module, "_rotary_table(position_ids, inv_freq, scale)", on_torch(rotary_table));
  define(module, "_snapshot(objects, dicts, ignored, bindings)",
         [](const py::sequence& objects, const std::vector<py::dict>& dicts, py::handle ignored,
            const py::sequence& bindings) { return Snapshot(objects, dicts, ignored, bindings); });
  define(module, "_is_current(snapshot)", [](Snapshot& snapshot) { return snapshot.is_current(); });
});

}  // namespace
}  // namespace ds_jit::python::generation
