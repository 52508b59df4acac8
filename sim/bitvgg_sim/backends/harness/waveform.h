// Records the cycles in which the engine works on one layer. Only a build with tracing has the recorder.
#pragma once

#include <cstdint>

#include "Vtop.h"

#if VM_TRACE
#include "Vtop___024root.h"
#include "verilated_vcd_c.h"

class Waveform {
 public:
  explicit Waveform(Vtop& top) : top_(top) {
    top.contextp()->traceEverOn(true);
    top.trace(&file_, kAllLevels);
  }

  void start(const char* path, uint32_t layer, uint32_t most_cycles) {
    file_.open(path);
    layer_ = layer;
    edges_left_ = 2 * most_cycles;
  }

  // After each clock edge.
  void sample() {
    const auto& signals = *top_.rootp;
    if (signals.bitvgg_top__DOT__halt) return;
    time_ += kHalfPeriodPs;
    const bool is_walked = signals.bitvgg_top__DOT__layer_watch__DOT__walking &&
                           signals.bitvgg_top__DOT__layer_watch__DOT__walked_layer == layer_;
    if (!edges_left_ || !(is_walked || signals.bitvgg_top__DOT__oldest_layer == layer_)) return;
    --edges_left_;
    file_.dump(time_);
  }

 private:
  static constexpr int kAllLevels = 99, kHalfPeriodPs = 5000;

  Vtop& top_;
  VerilatedVcdC file_;
  uint64_t time_ = 0;
  uint32_t layer_ = 0, edges_left_ = 0;
};
#else
struct Waveform {
  explicit Waveform(Vtop&) {}
  void start(const char*, uint32_t, uint32_t) {}
  void sample() {}
};
#endif
