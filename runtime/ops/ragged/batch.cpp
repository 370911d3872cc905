#include "runtime/ops/ragged/batch.h"

#include <cstring>
#include <vector>

#include "base/arithmetic.h"
#include "base/error.h"
#include "runtime/ops/ragged/ops.h"
#include "runtime/ops/ragged/packets.h"

namespace ds_jit::runtime::ragged {
namespace {

using namespace ds_jit::ragged;

template <class Entry>
std::int64_t capacity_of(const Array& table) {
  return table.size() * table.element_bytes() / static_cast<std::int64_t>(sizeof(Entry));
}

template <class Entry>
void require_entries(const Array& table, std::string_view name, std::int64_t count) {
  if (capacity_of<Entry>(table) < count) {
    fail<ValueError>("{} has {} elements; this batch needs {}", name, table.size(),
                     count * sizeof(Entry) / table.element_bytes());
  }
}

template <class Entry>
Array table_on_gpu(const Operands& operands, const Array& table, std::string_view name,
                   DTypes dtypes, std::int64_t count) {
  operands.check(table, name, dtypes);
  require_entries<Entry>(table, name, count);
  return operands.contiguous(table, name, dtypes);
}

template <class Entry>
void check_table_on_cpu(const Array& table, std::string_view name, DType dtype,
                        std::int64_t count) {
  if (!table || table.dtype != dtype) {
    fail<TypeError>("{} must be a tensor of {}", name, traits_of(dtype).name);
  }
  if (!table.device.is_cpu() || !table.is_contiguous()) {
    fail<ValueError>("{} must be a contiguous tensor on the CPU", name);
  }
  require_entries<Entry>(table, name, count);
}

template <class Entry>
std::vector<Entry> read_table(const Array& table, std::string_view name, DType dtype, int count) {
  check_table_on_cpu<Entry>(table, name, dtype, count);
  std::vector<Entry> entries(count);
  if (count > 0) std::memcpy(static_cast<void*>(entries.data()), table.data, count * sizeof(Entry));
  return entries;
}

std::int64_t count_atoms(const std::vector<Sequence>& sequences, std::int64_t tokens_in_atom) {
  std::int64_t count = 0;
  for (const Sequence& sequence : sequences) count += ceil_divide(sequence.tokens, tokens_in_atom);
  return count;
}

}  // namespace

CheckedBatch::CheckedBatch(const Operands& operands, const BatchTensors& given, Needs needs,
                           int rows) {
  tensors_.batch_metadata =
      table_on_gpu<BatchSize>(operands, given.batch_metadata, "batch_metadata", kInt32Only, 1);
  if (needs == Needs::kSize) return;
  tensors_.seq_metadata =
      table_on_gpu<Sequence>(operands, given.seq_metadata, "seq_metadata", kInt32Only, 0);
  if (needs == Needs::kSequences) return;
  tensors_.tokens_to_seq =
      table_on_gpu<int>(operands, given.tokens_to_seq, "tokens_to_seq", kInt32Only, 0);
  most_tokens_ = static_cast<int>(std::min<std::int64_t>(rows, tensors_.tokens_to_seq.size()));
  tensors_.kv_ptrs = table_on_gpu<PageTable>(operands, given.kv_ptrs, "kv_ptrs", kInt64Only,
                                             capacity_of<Sequence>(tensors_.seq_metadata));
}

Batch CheckedBatch::argument() const {
  const Array& sequences = tensors_.seq_metadata;
  const std::int64_t capacity = sequences ? capacity_of<Sequence>(sequences) : 0;
  return {.size = elements_of<BatchSize>(tensors_.batch_metadata),
          .sequences = elements_of<Sequence>(sequences),
          .sequence_of_token = elements_of<int>(tensors_.tokens_to_seq),
          .page_tables = elements_of<PageTable>(tensors_.kv_ptrs),
          .most_sequences = static_cast<int>(std::min(capacity, kMaxExtent)),
          .most_tokens = most_tokens_};
}

std::int64_t build_atoms(Host& host, const Array& atoms, const BatchTensors& batch,
                         std::int64_t tokens_in_atom, std::int64_t page_size) {
  require_between(tokens_in_atom, "q_block_size", 1);
  require_between(page_size, "kv_block_size", 1);
  const int count = require_between(
      read_table<BatchSize>(batch.batch_metadata, "batch_metadata", DType::kInt32, 1)[0].sequences,
      "the number of sequences in batch_metadata", 0);
  const auto sequences =
      read_table<Sequence>(batch.seq_metadata, "seq_metadata", DType::kInt32, count);
  const auto page_tables = read_table<PageTable>(batch.kv_ptrs, "kv_ptrs", DType::kInt64, count);
  for (const Sequence& sequence : sequences) {
    require_between(sequence.first_token, "a first token in seq_metadata", 0, kMaxExtent - 1);
    require_between(sequence.tokens, "a number of tokens in seq_metadata", 0);
    require_between(sequence.cached_tokens, "a number of seen tokens in seq_metadata", 0,
                    kMaxExtent - sequence.tokens);
  }

  // DeepSpeed allows only one atom for each sequence that a batch may have, so a full batch with a
  // long prompt has no room for atoms of the usual size.
  check_table_on_cpu<Atom>(atoms, "atoms", DType::kInt32, count_atoms(sequences, kMaxExtent));
  while (count_atoms(sequences, tokens_in_atom) > capacity_of<Atom>(atoms)) tokens_in_atom *= 2;

  std::int64_t written = 0;
  for (int i = 0; i < count; ++i) {
    const Sequence& sequence = sequences[i];
    for (int done = 0; done < sequence.tokens;) {
      const auto tokens =
          static_cast<int>(std::min<std::int64_t>(tokens_in_atom, sequence.tokens - done));
      const int position = sequence.cached_tokens + done;
      const Atom atom{.page_table = page_tables[i],
                      .first_token = sequence.first_token + done,
                      .tokens = tokens,
                      .pages = static_cast<int>(ceil_divide(position + tokens, page_size)),
                      .keys = position + tokens,
                      .position = position};
      std::memcpy(atoms.data + (written++ * sizeof(Atom)), &atom, sizeof(Atom));
      done += tokens;
    }
  }
  host.mark_written(std::array{atoms.owner.get()});
  return written;
}

}  // namespace ds_jit::runtime::ragged
