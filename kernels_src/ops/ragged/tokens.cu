// Embeds the tokens of a ragged batch, and picks the last token of each sequence.

#include "kernels_src/common/rows.h"
#include "kernels_src/ops/ragged/tables.h"

namespace ds_jit::ragged {

// A row that the table lacks reads as NaN, so that one bad request cannot end a server's process.
template <class T>
class TableRow {
 public:
  static constexpr int kLanes = gpu::kLanesOf<T>;
  using Packet = gpu::Packet<T, kLanes>;

  __forceinline__ TableRow(const Table& table, int64_t row, int columns)
      : data_(row >= 0 && row < table.rows ? static_cast<const T*>(table.data) + (row * columns)
                                           : nullptr) {}

  __forceinline__ Packet at(int column) const {
    return data_ != nullptr ? Packet::at(data_, column) : Packet::of([](int) { return NAN; });
  }

 private:
  const T* data_;
};

template <class T>
__global__ void __launch_bounds__(gpu::kMaxRowThreads) embed(const Embedding embedding) {
  using Packet = typename TableRow<T>::Packet;
  const int64_t token = gpu::this_row();
  if (is_padding(embedding.batch, token)) return;

  const int columns = embedding.matrix.columns;
  const int64_t id = embedding.has_long_ids
                         ? static_cast<const int64_t*>(embedding.token_ids)[token]
                         : static_cast<const int*>(embedding.token_ids)[token];
  const TableRow<T> word(embedding.words, id, columns);
  const auto row = gpu::hold_row<TableRow<T>::kLanes>(
      columns, [&](int column) { return word.at(column); },
      [](const Packet& packet, int) { return packet; });
  T* output = static_cast<T*>(embedding.output) + (token * columns);
  if (embedding.positions.data == nullptr) {
    row.each([&](const Packet& packet, int column) { packet.store_at(output, column); });
    return;
  }

  const int64_t place = TokenPlace(embedding.batch, static_cast<int>(token)).position;
  const TableRow<T> position(embedding.positions, place + embedding.position_offset, columns);
  row.each([&](const Packet& packet, int column) {
    const Packet added = position.at(column);
    Packet::of([&](int i) { return packet[i] + added[i]; }).store_at(output, column);
  });
}

__global__ void __launch_bounds__(gpu::kMaxRowThreads) gather_last_tokens(const LastTokens last) {
  const int64_t row = gpu::this_row();
  if (row >= last.matrix.rows || row >= last.batch.size->sequences) return;

  require(row < last.batch.most_sequences);
  const Sequence& sequence = last.batch.sequences[row];
  const int64_t token = checked_index(sequence.first_token + sequence.tokens - 1, last.tokens.rows);
  const int words = last.matrix.columns;
  gpu::hold_row<unsigned, 4>(last.tokens.data, token * words, words)
      .each([&](const auto& packet, int word) {
        packet.store_at(last.output, (row * words) + word);
      });
}

}  // namespace ds_jit::ragged
