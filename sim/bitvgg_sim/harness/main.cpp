// Serves the driver's requests (see protocol.py) on the Verilated top.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>

#include "Vtop.h"
#include "ddr.h"
#include "verilated.h"

namespace {

constexpr int kResetCycles = 4;
constexpr int kRegisterTimeout = 10000;

[[noreturn]] void fail(const std::string& message) {
  std::fprintf(stderr, "error: %s\n", message.c_str());
  std::exit(1);
}

const char* setting(const std::string& name) {
  const char* value = std::getenv(("BITVGG_SIM_" + name).c_str());
  if (!value) fail("BITVGG_SIM_" + name + " is not set");
  return value;
}

class Bench {
 public:
  Bench(VerilatedContext& context, uint8_t* memory, uint32_t seed) : ddr(memory, seed), top_(&context) {}
  ~Bench() { top_.final(); }

  Ddr ddr;

  void reset() {
    top_.s_axi_awvalid = top_.s_axi_wvalid = top_.s_axi_bready = 0;
    top_.s_axi_arvalid = top_.s_axi_rready = 0;
    top_.aresetn = 0;
    for (int cycle = 0; cycle < kResetCycles; ++cycle) {
      ddr.reset();
      wait(1);
    }
    ddr.reset();
    top_.aresetn = 1;
  }

  void wait(uint32_t cycles) {
    for (; cycles; --cycles) {
      settle();
      clock();
    }
  }

  uint32_t read(uint32_t offset) {
    top_.s_axi_araddr = offset;
    top_.s_axi_arvalid = 1;
    for (int cycle = 0; cycle < kRegisterTimeout; ++cycle) {
      top_.s_axi_rready = !ddr.stalls();
      settle();
      const bool accepted = top_.s_axi_arready, answered = top_.s_axi_rvalid && top_.s_axi_rready;
      const uint32_t value = top_.s_axi_rdata;
      if (answered && top_.s_axi_rresp) fail("a register read got an error response");
      clock();
      if (accepted) top_.s_axi_arvalid = 0;
      if (answered) return value;
    }
    fail("a register read got no answer");
  }

  void write(uint32_t offset, uint32_t value) {
    top_.s_axi_awaddr = offset;
    top_.s_axi_wdata = value;
    top_.s_axi_wstrb = 0xf;
    top_.s_axi_awvalid = top_.s_axi_wvalid = 1;
    for (int cycle = 0; cycle < kRegisterTimeout; ++cycle) {
      top_.s_axi_bready = !ddr.stalls();
      settle();
      const bool address_taken = top_.s_axi_awready, data_taken = top_.s_axi_wready;
      const bool answered = top_.s_axi_bvalid && top_.s_axi_bready;
      if (answered && top_.s_axi_bresp) fail("a register write got an error response");
      clock();
      if (address_taken) top_.s_axi_awvalid = 0;
      if (data_taken) top_.s_axi_wvalid = 0;
      if (answered) return;
    }
    fail("a register write got no answer");
  }

 private:
  void settle() {
    ddr.drive(top_);
    top_.aclk = 0;
    top_.eval();
  }

  void clock() {
    ddr.sample(top_);
    top_.aclk = 1;
    top_.eval();
  }

  Vtop top_;
};

uint32_t serve(Bench& bench, uint32_t operation, uint32_t first, uint32_t second) {
  switch (operation) {
    case OPERATION_READ: return bench.read(first);
    case OPERATION_WRITE: bench.write(first, second); break;
    case OPERATION_WAIT: bench.wait(first); break;
    case OPERATION_SET_STALLS: bench.ddr.stall_percent = first; break;
    case OPERATION_SET_FAULTS: bench.ddr.faults = first; break;
    case OPERATION_RESET: bench.reset(); break;
    default: fail("unknown operation");
  }
  return 0;
}

}  // namespace

int main() {
  const int requests = std::atoi(setting("REQUESTS")), replies = std::atoi(setting("REPLIES"));
  const int seed = std::atoi(setting("SEED"));
  void* memory = mmap(nullptr, DDR_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, open(setting("DDR"), O_RDWR), 0);
  if (memory == MAP_FAILED) fail("cannot map the DDR file");

  constexpr int kRandomInitialState = 2;
  VerilatedContext context;
  context.randReset(kRandomInitialState);
  context.randSeed(seed);
  Bench bench(context, static_cast<uint8_t*>(memory), seed);
  bench.reset();

  uint32_t request[3];
  while (read(requests, request, sizeof request) == sizeof request) {
    const uint32_t reply = serve(bench, request[0], request[1], request[2]);
    if (write(replies, &reply, sizeof reply) != sizeof reply) break;
  }
  return 0;
}
