// Runs a Verilated LiteX system, with the terminal on standard input as its serial port (see soc_bus.py).
// The argument is the cycles of a bit on the UART's pins, or 0 to hand bytes straight to the bridge.
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <deque>
#include <string>

#include "Vtop.h"
#include "fail.h"
#include "verilated.h"

namespace {

constexpr int kResetCycles = 16, kFrameBits = 10, kRandomInitialState = 2;
constexpr size_t kBlockBytes = 4096;

// The host's end of the line. The program ends when that is closed.
class Terminal {
 public:
  bool has_input() const { return !input_.empty(); }

  uint8_t take() {
    const uint8_t byte = input_.front();
    input_.pop_front();
    return byte;
  }

  void put(uint8_t byte) {
    output_.push_back(byte);
    if (output_.size() == kBlockBytes) flush();
  }

  void wait_for_input() {
    flush();
    uint8_t block[kBlockBytes];
    const ssize_t count = read(STDIN_FILENO, block, sizeof block);
    if (count <= 0) std::exit(0);
    input_.insert(input_.end(), block, block + count);
  }

 private:
  void flush() {
    while (!output_.empty()) {
      const ssize_t count = write(STDIN_FILENO, output_.data(), output_.size());
      if (count <= 0) std::exit(0);
      output_.erase(0, count);
    }
  }

  std::deque<uint8_t> input_;
  std::string output_;
};

void clock(Vtop& top) {
  top.clk = 0;
  top.eval();
  top.clk = 1;
  top.eval();
  if (top.contextp()->gotFinish()) fail("a checker stopped the simulation");
}

// A byte goes in only when the bridge has nothing else to do, so the host's pace changes no cycle count.
[[noreturn]] void serve_bytes(Vtop& top, Terminal& terminal) {
  for (;;) {
    top.bytes_in_valid = top.bytes_hungry;
    if (top.bytes_hungry) {
      if (!terminal.has_input()) terminal.wait_for_input();
      top.bytes_in_data = terminal.take();
    }
    if (top.bytes_out_valid) terminal.put(top.bytes_out_data);
    clock(top);
  }
}

// Frames follow each other with no gap, whatever the bridge is doing, as a USB adapter sends them.
[[noreturn]] void serve_pins(Vtop& top, Terminal& terminal, double cycles_a_bit) {
  constexpr int kIdle = -1, kStopBit = kFrameBits - 1;
  int sent = kIdle, heard = kIdle, next_sample = 0;  // `sent` and `heard` count a frame's cycles
  unsigned sending = 0, hearing = 0;
  for (;;) {
    if (sent == kIdle && heard == kIdle && top.bytes_hungry && !terminal.has_input()) terminal.wait_for_input();
    if (sent == kIdle && terminal.has_input()) {
      sending = 1 << kStopBit | terminal.take() << 1;
      sent = 0;
    }
    top.serial_rx = sent == kIdle || sending >> static_cast<int>(sent / cycles_a_bit) & 1;
    if (sent != kIdle && ++sent >= kFrameBits * cycles_a_bit) sent = kIdle;

    if (heard == kIdle && !top.serial_tx) heard = next_sample = hearing = 0;
    if (heard != kIdle && ++heard >= (next_sample + 0.5) * cycles_a_bit) {
      hearing |= top.serial_tx << next_sample;
      if (next_sample++ == kStopBit) {
        if (!top.serial_tx) fail("a frame from the UART has no stop bit");
        terminal.put(hearing >> 1);
        heard = kIdle;
      }
    }
    clock(top);
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) fail("give the cycles of a bit");
  const double cycles_a_bit = std::atof(argv[1]);
  VerilatedContext context;
  context.randReset(kRandomInitialState);
  context.randSeed(1);
  Vtop top(&context);
  Terminal terminal;

  top.bytes_used = cycles_a_bit == 0;
  top.bytes_in_valid = 0;
  top.serial_rx = top.rst = 1;
  for (int cycle = 0; cycle < kResetCycles; ++cycle) clock(top);
  top.rst = 0;
  if (top.bytes_used) serve_bytes(top, terminal);
  serve_pins(top, terminal, cycles_a_bit);
}
