// A stand-in for libcuda with two GPUs. It runs no kernel, but it is as strict as the real driver
// about contexts and architectures, and it records what it is asked.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

namespace stand_in {

inline constexpr int kGpus = 2;
inline constexpr int kMultiprocessors = 40;

struct Launch {
  int gpu;
  unsigned grid[3];
  unsigned block[3];
  unsigned shared_bytes;
  void* stream;
  void** arguments;
  const char* kernel;  // Its mangled name.
  bool is_graph_node;  // It is reported as it is added, and has no stream.
  bool is_cooperative;
  bool may_start_early;
};

struct State {
  int capability[kGpus] = {86, 90};
  int version = 13020;
  int init_status = 0;
  int launch_status = 0;
  int loads_to_refuse = 0;
  int load_status = 200;  // What those loads give.
  // Asking for this much takes a while, so that another thread overtakes.
  int slow_shared_bytes = 0;
  bool capturing = false;  // Loading then fails unless the thread's capture mode is relaxed.

  int inits = 0;
  int launches = 0;
  int unloads = 0;
  int waits_for_all_streams = 0;
  int graphs = 0;  // Those that exist, and their executable forms.
  int graph_launches = 0;
  void* graph_stream = nullptr;
  int plain_edges = 0;
  int programmatic_edges = 0;
  int lowered_shared_limits = 0;
  void (*on_launch)(const Launch&, void* user) = nullptr;
  void* user = nullptr;
  int loads = 0;
  std::map<std::string, void*> bound;              // The undefined variables of the latest module.
  std::string linked_cubin;                        // What any PTX is linked into.
  std::vector<std::pair<void*, void*>> orderings;  // A stream, and the one that waits for it.
};

State& state();

// There is one graph, for all that has been captured since this was last called.
void destroy_captured_graph();

int current_gpu();  // Of this thread; -1 if it has no context.
void make_current(int gpu);

}  // namespace stand_in
