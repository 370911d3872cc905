// Gives long double its full precision for a scope. Windows sets the x87 unit to that of a double,
// with which printf and strtod would round wrongly.
#pragma once

namespace ds_jit::extension {

class FullPrecision {
 public:
  FullPrecision() {
    asm volatile("fnstcw %0" : "=m"(before_));
    if (!was_full()) load(before_ | kFull);
  }
  FullPrecision(const FullPrecision&) = delete;
  FullPrecision& operator=(const FullPrecision&) = delete;
  ~FullPrecision() {
    if (!was_full()) load(before_);
  }

 private:
  static constexpr unsigned short kFull = 0x300;

  static void load(unsigned short control) { asm volatile("fldcw %0" : : "m"(control) : "memory"); }
  bool was_full() const { return (before_ & kFull) == kFull; }

  unsigned short before_ = 0;
};

}  // namespace ds_jit::extension
