#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include <doctest/doctest.h>

#include <algorithm>
#include <random>
#include <thread>
#include <vector>

#include "base/error.h"
#include "runtime/ops/storage/pages.h"
#include "runtime/ops/storage/transfer_queue.h"

namespace ds_jit::runtime::storage {
namespace {

namespace fs = std::filesystem;

constexpr size_t kFileBytes = 300'000;

// Beside the build, since a temporary directory may be in memory and refuse direct I/O.
fs::path fresh_file(int number) {
  const fs::path path = format_text("transfers_{}.bin", number);
  fs::remove(path);
  return path;
}

TransferQueue::Ticket submit(TransferQueue& queue, const Transfer& transfer) {
  auto ticket = queue.submit(transfer, [] {});
  if (transfer.snapshot) queue.wait_until_copied(ticket, [] {});
  return ticket;
}

std::string error_of(TransferQueue& queue, const TransferQueue::Ticket& ticket) {
  queue.wait_until_finished(ticket, [] {});
  return queue.take_error(ticket);
}

// Random overlapping writes and reads, none waited for until the end, against a copy in memory.
bool agrees_with_a_model(TransferQueue& queue, int seed) {
  std::mt19937 random(seed);
  const auto pick = [&](size_t limit) {
    const size_t number = random() % (limit + 1);
    return random() % 2 == 0 ? number : number / 4096 * 4096;
  };
  const fs::path path = fresh_file(seed);
  std::vector<char> model(kFileBytes);
  CHECK(error_of(queue, submit(queue, {Direction::kWrite, path, 0, model})).empty());

  struct Request {
    std::unique_ptr<Pages> pages;
    std::shared_ptr<TransferState> ticket;
    std::vector<char> expected;
  };
  std::vector<Request> requests(24);
  for (auto& [pages, ticket, expected] : requests) {
    const size_t offset = pick(kFileBytes);
    const size_t skew = pick(4096);
    pages = std::make_unique<Pages>(kFileBytes + 4096);
    const auto memory = pages->bytes().subspan(skew, pick(kFileBytes - offset));
    const auto range = std::span(model).subspan(offset, memory.size());
    if (random() % 2 == 0) {
      expected.assign(range.begin(), range.end());
      ticket = submit(queue, {Direction::kRead, path, offset, memory});
    } else {
      std::ranges::generate(memory, [&] { return static_cast<char>(random()); });
      std::ranges::copy(memory, range.begin());
      const bool snapshot = random() % 2 == 0;
      ticket = submit(queue, {Direction::kWrite, path, offset, memory, {}, snapshot});
      if (snapshot) std::ranges::fill(memory, 0);
    }
  }
  bool agrees = true;
  for (const auto& [pages, ticket, expected] : requests) {
    CHECK(error_of(queue, ticket).empty());
    agrees = agrees &&
             (ticket->transfer.writes() || std::ranges::equal(ticket->transfer.memory, expected));
  }
  return fs::remove(path) && agrees;
}

TEST_CASE("random sizes, offsets and thread counts round-trip, from several callers at once") {
  for (int round = 0; round < 8; ++round) {
    std::mt19937 random(round);
    const auto up_to = [&](int limit) { return static_cast<std::int64_t>(1 + (random() % limit)); };
    TransferQueue queue({.block_bytes = up_to(70'000), .depth = up_to(9), .threads = up_to(5)});
    std::vector<std::jthread> callers;
    for (const int caller : {0, 1, 2}) {
      callers.emplace_back(
          [&, caller] { CHECK(agrees_with_a_model(queue, (3 * round) + caller)); });
    }
  }
}

TEST_CASE("a cancelled write leaves a short file, and the transfers after it go on") {
  TransferQueue queue({.block_bytes = 4096, .depth = 1, .threads = 2});
  const Pages pages(64 << 20);
  const fs::path path = fresh_file(101);
  const auto cancelled = submit(queue, {Direction::kWrite, path, 0, pages.bytes()});
  const auto after = submit(queue, {Direction::kWrite, path, 0, pages.bytes().first(5000)});
  CHECK(queue.cancel(cancelled));
  CHECK(error_of(queue, after).empty());
  CHECK_FALSE(queue.cancel(after));
  CHECK(fs::file_size(path) < pages.bytes().size());
  fs::remove(path);
}

TEST_CASE("a failed transfer names its file and leaves the queue working") {
  TransferQueue queue({.block_bytes = 4096, .depth = 4, .threads = 3});
  std::vector<char> memory(kFileBytes);
  const auto ticket = submit(queue, {Direction::kWrite, "/dev/full", 0, memory, {}, true});
  CHECK(error_of(queue, ticket).c_str() == doctest::Contains("/dev/full (No space"));
  CHECK(agrees_with_a_model(queue, 100));
}

}  // namespace
}  // namespace ds_jit::runtime::storage
