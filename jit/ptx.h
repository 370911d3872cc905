// Reads the functions of the PTX that NVRTC writes, as blocks of instructions.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace ds_jit::jit::ptx {

using Names = std::set<std::string>;

struct Instruction {
  std::vector<std::string> opcode;  // With its modifiers: st, global and f32.
  Names names;                      // Every register, label and symbol in it.
  Names reads, writes;              // Registers.
  bool has_address = false;
  bool is_conditional = false;

  [[nodiscard]] bool is(std::string_view word) const;
};

struct Block {
  std::vector<Instruction> instructions;
  std::set<size_t> successors;
  Names live;  // The registers whose values at the block's start may still be read.
};

// It has no instructions if it is only declared.
using Function = std::vector<Block>;

// The kernel, and every function that is not a kernel. A comment of the form "//!word" is read as
// an instruction.
std::map<std::string, Function> read_functions(std::string_view ptx, std::string_view kernel);

}  // namespace ds_jit::jit::ptx
