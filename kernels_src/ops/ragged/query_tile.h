// Computes the attention of one tile of an atom's queries over a span of its keys.
//
// The query heads that share a head of the cache go into the same tile, so that they share its
// reads. A row is therefore one head of one token, and the heads of a token are consecutive rows.
#pragma once

#include "kernels_src/common/shared_tile.h"
#include "kernels_src/ops/ragged/online_softmax.h"
#include "kernels_src/ops/ragged/tables.h"
#include "kernels_src/ops/ragged/tilings.h"

namespace ds_jit::ragged {

extern __shared__ uint4 attention_memory[];

__forceinline__ int first_key_in_window(const PagedAttention& attention, int position) {
  return max(0, position + 1 - attention.window);
}

// Heads are padded with zeros to `Head` elements. Without `Slides` the window is ignored, which
// spares a prompt's tile the registers that it would take.
template <class T, int Head, bool Decodes, bool Slides = true>
class QueryTile {
  static constexpr AttentionTiling kTiling = attention_tiling(Head, Decodes);
  static constexpr int kThreads = kTiling.threads();
  static constexpr int kStages = kTiling.stages;
  static constexpr int kFragments = kTiling.rows_in_warp / gpu::kFragment;

 public:
  static constexpr int kRows = kTiling.rows();
  static constexpr int kKeys = kTiling.keys;

  __forceinline__ QueryTile(const PagedAttention& attention, const Atom& atom, int cache_head,
                            int first_row)
      : attention_(attention),
        atom_(atom),
        cache_head_(cache_head),
        first_row_(first_row),
        rows_(min(kRows, (atom.tokens * attention.group) - first_row)),
        warp_row_(gpu::this_warp() * kFragments * gpu::kFragment) {}

  __forceinline__ int skipped_keys() const { return keys_hidden_from(0) / kKeys * kKeys; }
  __forceinline__ int visible_keys() const { return keys_visible_to(rows_ - 1); }

  // The span must start at a multiple of kKeys, and every row must see one of its keys.
  __forceinline__ void attend(int first_key, int end_key) {
    const PagedCache& cache = attention_.cache;
    end_key_ = end_key;
    QueryRows::template each_packet<kThreads>([&](int row, int column) {
      gpu::start_copy(&shared().queries.elements[row][column],
                      address_in(attention_.queries, row) + column, exists(row, column));
    });
    gpu::unrolled<kStages>([&](int stage) {
      const int key = first_key + (stage * kKeys);
      start_fetching(shared().keys[stage], cache.keys, key);
      if (stage < kStages - 1) start_fetching(shared().values[stage], cache.values, key);
    });

    // Values are fetched while keys are multiplied, and the other way round.
    const int unmasked_keys = min(end_key, keys_visible_to(0));
    const int first_unmasked_key = keys_hidden_from(rows_ - 1);
    for (int key = first_key, stage = 0; key < end_key; key += kKeys) {
      wait_for_oldest_fetch();
      start_fetching(shared().values[(stage + kStages - 1) % kStages], cache.values,
                     key + ((kStages - 1) * kKeys));
      Scores scores[kFragments] = {};
      score(scores, shared().keys[stage]);

      wait_for_oldest_fetch();
      start_fetching(shared().keys[stage], cache.keys, key + (kStages * kKeys));
      if ((Slides && key < first_unmasked_key) || key + kKeys > unmasked_keys) mask(scores, key);
      gpu::unrolled<kFragments>([&](int i) { softmax_[i].weigh(scores[i], attention_.scale); });
      add_values(scores, shared().values[stage]);
      stage = (stage + 1) % kStages;
    }
    gpu::unrolled<kFragments>([&](int i) { softmax_[i].finish(); });
  }

  // The results pass through the queries' shared memory, so that they are written in whole packets.
  __forceinline__ void write_output() const {
    QueryRows& results = shared().queries;
    gpu::unrolled<kFragments>([&](int i) {
      gpu::unrolled<Head / 8>([&](int block) {
        results.store(warp_row_ + (i * gpu::kFragment), 8 * block, softmax_[i].sums[block]);
      });
    });
    __syncthreads();
    QueryRows::template each_packet<kThreads>([&](int row, int column) {
      if (!exists(row, column)) return;
      gpu::Pairs<T>::at(results.elements[row], column)
          .store_at(address_in(attention_.output, row), column);
    });
  }

  // `partial_of` takes a query head, and returns where its result goes.
  template <class PartialOf>
  __forceinline__ void write_partials(const PartialOf& partial_of) const {
    static_assert(kRows == gpu::kFragment);
    gpu::unrolled<2>([&](int half) {
      const int row = gpu::Sums::row_of(2 * half);
      if (row >= rows_) return;
      float* partial = partial_of(query_head_of(row));
      partial[attention_.cache.head_size] = softmax_[0].log_total(half);
      gpu::unrolled<Head / 4>([&](int i) {
        const int column = (i / 2 * 8) + gpu::Sums::column_of(i);
        if (exists(row, column)) partial[column] = softmax_[0].sums[i / 2][(2 * half) + (i % 2)];
      });
    });
  }

 private:
  using QueryRows = gpu::SharedTile<T, kRows, Head>;
  using CachedRows = gpu::SharedTile<T, kKeys, Head>;
  using Scores = gpu::Sums[kKeys / 8];

  struct Shared {
    QueryRows queries;
    CachedRows keys[kStages], values[kStages];
  };
  static_assert(sizeof(Shared) == kTiling.shared_bytes(Head));

  static __forceinline__ Shared& shared() { return *reinterpret_cast<Shared*>(attention_memory); }

  __forceinline__ bool exists(int row, int column) const {
    return row < rows_ && column < attention_.cache.head_size;
  }

  __forceinline__ int token_of(int row) const {
    return Decodes ? 0
                   : static_cast<int>(static_cast<unsigned>(first_row_ + row) / attention_.group);
  }

  __forceinline__ int query_head_of(int row) const {
    return ((cache_head_ - token_of(row)) * attention_.group) + first_row_ + row;
  }

  __forceinline__ T* address_in(const Rows& rows, int row) const {
    return static_cast<T*>(rows.data) + ((atom_.first_token + token_of(row)) * rows.stride) +
           (query_head_of(row) * attention_.cache.head_size);
  }

  __forceinline__ int keys_visible_to(int row) const {
    return attention_.is_causal ? min(atom_.keys, atom_.position + token_of(row) + 1) : atom_.keys;
  }

  __forceinline__ int keys_hidden_from(int row) const {
    return Slides ? first_key_in_window(attention_, atom_.position + token_of(row)) : 0;
  }

  // What lies past the last key may be NaN, so it is replaced by zeros.
  __forceinline__ void start_fetching(CachedRows& tile, const Pages& pages, int key) const {
    const PagedCache& cache = attention_.cache;
    if (key < end_key_) {
      const T* heads = cached_token<T>(cache, pages, atom_.page_table, key);
      tile.template start_filling<kThreads>(heads + (cache_head_ * cache.head_size),
                                            pages.token_stride, end_key_ - key, cache.head_size);
    }
    gpu::commit_copies();
  }

  static __forceinline__ void wait_for_oldest_fetch() {
    gpu::wait_for_copies<2 * (kStages - 1)>();
    __syncthreads();
  }

  __forceinline__ void score(Scores (&scores)[kFragments], const CachedRows& keys) const {
    gpu::unrolled<Head / gpu::kFragment>([&](int slice) {
      const int column = slice * gpu::kFragment;
      gpu::LeftFragment queries[kFragments];
      gpu::unrolled<kFragments>([&](int i) {
        queries[i] = shared().queries.left(warp_row_ + (i * gpu::kFragment), column);
      });
      gpu::unrolled<kKeys / gpu::kFragment>([&](int j) {
        const auto some_keys = keys.right(j * gpu::kFragment, column);
        gpu::unrolled<kFragments>([&](int i) {
          gpu::multiply_add<T>(scores[i][2 * j], scores[i][(2 * j) + 1], queries[i], some_keys);
        });
      });
    });
  }

  __forceinline__ void mask(Scores (&scores)[kFragments], int first_key) const {
    gpu::unrolled<kFragments>([&](int i) {
      gpu::unrolled<4>([&](int element) {
        const int row = warp_row_ + (i * gpu::kFragment) + gpu::Sums::row_of(element);
        const int visible = min(end_key_, keys_visible_to(row)) - first_key;
        const int hidden = keys_hidden_from(row) - first_key;
        gpu::unrolled<kKeys / 8>([&](int block) {
          const int key = (8 * block) + gpu::Sums::column_of(element);
          if ((Slides && key < hidden) || key >= visible) scores[i][block][element] = -INFINITY;
        });
      });
    });
  }

  __forceinline__ void add_values(const Scores (&weights)[kFragments], const CachedRows& values) {
    gpu::unrolled<kKeys / gpu::kFragment>([&](int j) {
      gpu::LeftFragment some_weights[kFragments];
      gpu::unrolled<kFragments>([&](int i) {
        some_weights[i] = gpu::rounded<T>(weights[i][2 * j], weights[i][(2 * j) + 1]);
      });
      gpu::unrolled<Head / gpu::kFragment>([&](int slice) {
        const auto some = values.right_transposed(j * gpu::kFragment, slice * gpu::kFragment);
        gpu::unrolled<kFragments>([&](int i) {
          gpu::Sums* sums = &softmax_[i].sums[2 * slice];
          gpu::multiply_add<T>(sums[0], sums[1], some_weights[i], some);
        });
      });
    });
  }

  const PagedAttention& attention_;
  const Atom& atom_;
  const int cache_head_, first_row_, rows_, warp_row_;
  int end_key_ = 0;
  OnlineSoftmax<Head> softmax_[kFragments];
};

}  // namespace ds_jit::ragged
