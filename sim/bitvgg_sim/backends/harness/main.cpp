// Serves the driver's requests (see protocol.py) on the Verilated top.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <string>

#include "Vtop.h"
#include "ddr.h"
#include "fail.h"
#include "verilated.h"
#include "waveform.h"

#if VM_COVERAGE
#include "verilated_cov.h"
#endif

namespace {

constexpr int kResetCycles = 4;
constexpr int kRegisterTimeout = 10000;
constexpr uint32_t kAllBytes = 0xf, kOffsetMask = 0xfff;

const char* setting(const std::string& name) {
  const char* value = std::getenv(("BITVGG_SIM_" + name).c_str());
  if (!value) fail("BITVGG_SIM_" + name + " is not set");
  return value;
}

class Bench {
 public:
  Bench(Vtop& top, uint8_t* memory, uint32_t seed) : ddr(memory, seed), waveform(top), top_(top) {}
  ~Bench() { top_.final(); }

  Ddr ddr;
  Waveform waveform;

  void reset() {
    top_.s_axi_awvalid = top_.s_axi_wvalid = top_.s_axi_bready = 0;
    top_.s_axi_arvalid = top_.s_axi_rready = 0;
    top_.aresetn = 0;
    ddr.reset();
    wait(kResetCycles);
    top_.aresetn = 1;
  }

  void wait(uint32_t cycles) {
    for (; cycles; --cycles) {
      settle();
      clock();
    }
  }

  bool interrupting() const { return top_.irq; }

  uint32_t read(uint32_t offset) {
    top_.s_axi_araddr = offset;
    top_.s_axi_arvalid = 1;
    for (int cycle = 0; cycle < kRegisterTimeout; ++cycle) {
      top_.s_axi_rready = !ddr.stalls();
      settle();
      const bool accepted = top_.s_axi_arready, answered = top_.s_axi_rvalid && top_.s_axi_rready;
      const uint32_t value = top_.s_axi_rdata;
      clock();
      if (accepted) {
        top_.s_axi_arvalid = 0;
        top_.s_axi_araddr = ddr.noise() & kOffsetMask;
      }
      if (answered) return value;
    }
    fail("a register read got no answer");
  }

  // Under stalls, either of the address and the data may come first.
  void write(uint32_t offset, uint32_t value, uint32_t strobes) {
    bool address_owed = true, data_owed = true;
    for (int cycle = 0; cycle < kRegisterTimeout; ++cycle) {
      if (!top_.s_axi_awvalid) {
        top_.s_axi_awvalid = address_owed && !ddr.stalls();
        top_.s_axi_awaddr = top_.s_axi_awvalid ? offset : ddr.noise() & kOffsetMask;
      }
      if (!top_.s_axi_wvalid) {
        top_.s_axi_wvalid = data_owed && !ddr.stalls();
        top_.s_axi_wdata = top_.s_axi_wvalid ? value : ddr.noise();
        top_.s_axi_wstrb = strobes;
      }
      top_.s_axi_bready = !ddr.stalls();
      settle();
      const bool address_taken = top_.s_axi_awvalid && top_.s_axi_awready;
      const bool data_taken = top_.s_axi_wvalid && top_.s_axi_wready;
      const bool answered = top_.s_axi_bvalid && top_.s_axi_bready;
      if (answered && (address_owed || data_owed)) fail("a register write was answered before it was whole");
      clock();
      if (address_taken) top_.s_axi_awvalid = address_owed = false;
      if (data_taken) top_.s_axi_wvalid = data_owed = false;
      if (answered) return;
    }
    fail("a register write got no answer");
  }

 private:
  void settle() {
    ddr.drive(top_);
    top_.aclk = 0;
    top_.eval();
    waveform.sample();
  }

  void clock() {
    ddr.sample(top_);
    top_.aclk = 1;
    top_.eval();
    waveform.sample();
    if (top_.contextp()->gotFinish()) fail("a checker stopped the simulation");
  }

  Vtop& top_;
};

uint32_t serve(Bench& bench, uint32_t operation, uint32_t first, uint32_t second) {
  switch (operation) {
    case OPERATION_READ: return bench.read(first);
    case OPERATION_WRITE: bench.write(first, second, kAllBytes); break;
    case OPERATION_WRITE_LOW_BYTE: bench.write(first, second, 1); break;
    case OPERATION_WAIT: bench.wait(first); break;
    case OPERATION_SET_STALLS: bench.ddr.stall_percent = first; break;
    case OPERATION_SET_FAULTS: bench.ddr.faults = first; break;
    case OPERATION_RESET: bench.reset(); break;
    case OPERATION_SET_WRITABLE: bench.ddr.set_writable(first, second); break;
    case OPERATION_RECORD: bench.waveform.start(setting("WAVEFORM"), first, second); break;
    case OPERATION_READ_IRQ: return bench.interrupting();
    case OPERATION_SET_WINDOW: bench.ddr.window = first; break;
    default: fail("unknown operation");
  }
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  const int requests = std::atoi(setting("REQUESTS")), replies = std::atoi(setting("REPLIES"));
  const int seed = std::atoi(setting("SEED"));
  void* memory = mmap(nullptr, DDR_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, open(setting("DDR"), O_RDWR), 0);
  if (memory == MAP_FAILED) fail("cannot map the DDR file");

  constexpr int kRandomInitialState = 2;
  VerilatedContext context;
  context.commandArgs(argc, argv);
  context.randReset(kRandomInitialState);
  context.randSeed(seed);
  Vtop top(&context);
  Bench bench(top, static_cast<uint8_t*>(memory), seed);
  bench.reset();
#if VM_COVERAGE
  // Leaving the random initial state is not coverage.
  context.coveragep()->zero();
#endif

  uint32_t request[3];
  while (read(requests, request, sizeof request) == sizeof request) {
    const uint32_t reply = serve(bench, request[0], request[1], request[2]);
    if (write(replies, &reply, sizeof reply) != sizeof reply) break;
  }
#if VM_COVERAGE
  context.coveragep()->write(setting("COVERAGE"));
#endif
  return 0;
}
