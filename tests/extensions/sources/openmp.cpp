// OpenMP's constructs, and threads that use torch, for test_openmp.py.

#include <omp.h>
#include <torch/extension.h>

namespace {

using Numbers = std::vector<int64_t>;

// The thread that ran each iteration.
Numbers static_owners(int count, int threads, int chunk) {
  Numbers owners(count, -1);
  if (chunk == 0) {
#pragma omp parallel for num_threads(threads)
    for (int index = 0; index < count; ++index) owners[index] = omp_get_thread_num();
  } else {
#pragma omp parallel for num_threads(threads) schedule(static, chunk)
    for (auto& owner : owners) owner = omp_get_thread_num();
  }
  return owners;
}

// More loops are under way at once than the runtime has room for.
Numbers visits(int count) {
  Numbers visits(count);
  const auto visit = [&](int64_t index) {
#pragma omp atomic
    ++visits[index];
  };
#pragma omp parallel num_threads(3)
  for (int round = 0; round < 10; ++round) {
#pragma omp for schedule(dynamic, 3) nowait
    for (int index = count - 1; index >= 0; --index) visit(index);
#pragma omp for schedule(guided) nowait
    for (unsigned index = 0; index < visits.size(); ++index) visit(index);
#pragma omp for schedule(runtime) collapse(2) nowait
    for (int64_t index = 0; index < count; ++index) {
      for (int twice = 0; twice < 2; ++twice) visit(index);
    }
  }
  return visits;
}

Numbers in_order(int count) {
  Numbers order;
#pragma omp parallel for ordered schedule(dynamic, 2) num_threads(4)
  for (int index = 0; index < count; ++index) {
    if (index % 3 == 0) continue;
#pragma omp ordered
    order.push_back(index);
  }
  return order;
}

int own_value = 0;
#pragma omp threadprivate(own_value)

#pragma omp declare reduction( \
        join:Numbers : omp_out.insert(omp_out.end(), omp_in.begin(), omp_in.end()))

Numbers clauses(int count) {
  int64_t sum = 0, largest = 0, last = 0, critical = 0, locked = 0, copied = 0, parts = 0;
  int64_t bins[2] = {};
  long double wide = 0;
  Numbers joined;
  omp_lock_t lock;
  omp_init_lock(&lock);
  own_value = 5;
#pragma omp parallel num_threads(4) copyin(own_value)
  {
#pragma omp for reduction(+ : sum, bins[ : 2]) reduction(max : largest) reduction(join : joined) \
    lastprivate(last)
    for (int64_t index = 0; index < count; ++index) {
      sum += index;
      ++bins[index % 2];
      largest = std::max(largest, index % 77);
      last = index;
      joined.push_back(index);
#pragma omp critical(counting)
      ++critical;
#pragma omp atomic
      wide += 1;
      omp_set_lock(&lock);
      ++locked;
      omp_unset_lock(&lock);
    }
    int told = 0;
#pragma omp single copyprivate(told)
    told = 10;
#pragma omp atomic
    copied += told + own_value++;
#pragma omp sections reduction(+ : parts)
    {
#pragma omp section
      parts += 1;
#pragma omp section
      parts += 10;
    }
#pragma omp master
    parts += 100;
  }
  omp_destroy_lock(&lock);
  const auto items = static_cast<int64_t>(joined.size());
  return {sum,    bins[1], largest, last, items, critical, static_cast<int64_t>(wide),
          locked, copied,  parts};
}

Numbers nesting(bool is_parallel) {
  Numbers seen;
#pragma omp parallel num_threads(3) if (is_parallel)
#pragma omp parallel num_threads(2)
#pragma omp critical
  if (omp_get_ancestor_thread_num(1) == 0 && omp_get_thread_num() == 0) {
    seen = {omp_get_level(), omp_get_active_level(), omp_get_team_size(1), omp_get_num_threads()};
  }
  return seen;
}

int64_t fibonacci(int index) {
  if (index < 2) return index;
  int64_t first = 0, second = 0;
#pragma omp task shared(first) untied if (index > 4)
  first = fibonacci(index - 1);
#pragma omp task shared(second) final(index < 8)
  second = fibonacci(index - 2);
#pragma omp taskwait
  return first + second;
}

Numbers tasks(int count) {
  Numbers results(3);
  Numbers squares(count);
  int64_t chain = 1;
#pragma omp parallel num_threads(3)
#pragma omp single nowait
  {
    results[0] = fibonacci(count);
    const std::string text = "a text too long to be kept inside the string";
#pragma omp taskloop grainsize(3) firstprivate(text)
    for (int index = 0; index < count; ++index)
      squares[index] = 1L * index * index * (text[0] == 'a');
    results[1] = std::accumulate(squares.begin(), squares.end(), int64_t{0});
#pragma omp task depend(inout : chain)
    chain += 2;
#pragma omp task depend(inout : chain)
    chain *= 5;
  }
  results[2] = chain;
  return results;
}

// An odd or an even number of variables, in registers or beyond them, must leave the stack aligned.
Numbers misalignments() {
  Numbers seen;
  int a = 1, b = 2, c = 3, d = 4, e = 5;
  static const auto note = [](Numbers& into, int sum) {
    into.push_back(sum + (reinterpret_cast<int64_t>(__builtin_frame_address(0)) % 16));
  };
  static void (*volatile const opaque)(Numbers&, int) = note;
#pragma omp parallel num_threads(1)
  opaque(seen, 0);
#pragma omp parallel num_threads(1)
  opaque(seen, a);
#pragma omp parallel num_threads(1)
  opaque(seen, a + b);
#pragma omp parallel num_threads(1)
  opaque(seen, a + b + c + d);
#pragma omp parallel num_threads(1)
  opaque(seen, a + b + c + d + e);
  return seen;
}

// It ends only if both run at once.
void tasks_that_meet() {
  std::atomic<int> present = 0;
#pragma omp parallel num_threads(2)
#pragma omp single
  for (int each = 0; each < 2; ++each) {
#pragma omp task shared(present)
    for (++present; present < 2;) std::this_thread::yield();
  }
}

Numbers shares(int64_t count, int64_t grain) {
  Numbers owners(count);
  at::parallel_for(0, count, grain, [&](int64_t begin, int64_t end) {
    std::fill(owners.begin() + begin, owners.begin() + end, at::get_thread_num());
  });
  return owners;
}

at::Tensor sums_on_threads(const at::Tensor& x) {
  std::vector<at::Tensor> sums(4);
  std::thread other([&] { sums[3] = x[3].sum(); });
#pragma omp parallel for num_threads(3)
  for (int row = 0; row < 3; ++row) sums[row] = x[row].sum();
  other.join();
  return at::stack(sums);
}

// No other Python thread may enter meanwhile.
int64_t through_a_static(int64_t value) {
  static int64_t scratch[2];
#pragma omp parallel num_threads(2)
  {
    scratch[omp_get_thread_num()] = value;
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  return scratch[0] + scratch[1];
}

}  // namespace

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("static_owners", static_owners);
  m.def("visits", visits);
  m.def("in_order", in_order);
  m.def("clauses", clauses);
  m.def("nesting", nesting);
  m.def("misalignments", misalignments);
  m.def("tasks", tasks);
  m.def("tasks_that_meet", tasks_that_meet);
  m.def("shares", shares);
  m.def("sums_on_threads", sums_on_threads);
  m.def("through_a_static", through_a_static);
  m.def("max_threads", [] { return omp_get_max_threads(); });
}
