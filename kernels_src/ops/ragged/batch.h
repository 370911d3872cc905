// Defines the tables that describe a ragged batch, whose sequences lie one after another with no
// padding between them. DeepSpeed keeps them in int32 tensors, and so fixes their layouts. Both the
// kernels and the host compile this file.
#pragma once

namespace ds_jit::ragged {

// Tensors may have more rows than this. Kernels leave those as they are.
struct BatchSize {
  int tokens, sequences;
};

struct Sequence {
  int first_token, tokens;
  int cached_tokens;  // From earlier batches. It is also the position of `first_token`.
  int unused;
};

// The pages of the KV cache that hold a sequence, in order. DeepSpeed calls them blocks.
using PageTable = const int*;

// Consecutive tokens of one sequence, which are a unit of work for the attention.
struct Atom {
  PageTable page_table;
  int first_token, tokens;
  int pages;
  int keys;      // The length of the sequence, up to and including these tokens.
  int position;  // Of `first_token`, in its sequence.
  int unused;
};

struct Batch {
  const BatchSize* size;
  const Sequence* sequences;
  const int* sequence_of_token;
  const PageTable* page_tables;
  int most_sequences;  // What those tables have room for.
  int most_tokens;     // What they and all of the call's tensors have room for.
};

// The expert and the slot of a token that is only padding.
constexpr int kUnassigned = -1;

}  // namespace ds_jit::ragged
