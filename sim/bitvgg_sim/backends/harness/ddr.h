// DDR behind the AXI master. An answer comes DDR_LATENCY cycles after its request, and each data
// channel rests for a cycle after BEATS_BETWEEN_RESTS beats in a row. While stalls are on, a signal that
// is not valid carries noise.
#pragma once

#include <cstdint>
#include <cstring>
#include <deque>
#include <map>
#include <random>

#include "Vtop.h"
#include "fail.h"

class Ddr {
 public:
  Ddr(uint8_t* memory, uint32_t seed) : memory_(memory), random_(seed) {}

  uint32_t stall_percent = 0;
  uint32_t faults = FAULT_NONE;
  uint32_t window = 0;  // the upper 32 bits of its addresses

  // A size of 0 withdraws the buffer.
  void set_writable(uint32_t address, uint32_t size) {
    if (size) writable_[in_window(address)] = size;
    else writable_.erase(in_window(address));
  }

  // Forgets every burst, as an interconnect in reset does.
  void reset() {
    reads_.clear();
    writes_.clear();
    answers_.clear();
    read_offered_ = answer_offered_ = false;
  }

  // Sets the slave's signals for the coming clock edge.
  void drive(Vtop& top) {
    top.m_axi_arready = !stalls();
    top.m_axi_awready = !stalls();
    top.m_axi_wready = !writes_.empty() && write_streak_ < BEATS_BETWEEN_RESTS &&
                       !(faults & FAULT_STALL_WRITE_DATA) && !stalls();
    top.m_axi_rid = top.m_axi_bid = 0;
    if (stall_percent && !read_offered_) {
      top.m_axi_rdata = uint64_t{noise()} << 33 ^ noise();
      top.m_axi_rresp = noise() & 3;
      top.m_axi_rlast = noise() & 1;
    }
    if (stall_percent && !answer_offered_) top.m_axi_bresp = noise() & 3;

    if (!read_offered_ && is_due(reads_) && read_streak_ < BEATS_BETWEEN_RESTS &&
        !(faults & FAULT_STALL_READS) && !stalls()) {
      const Burst& burst = reads_.front();
      const bool refused = !exists(burst.address) || (faults & FAULT_REFUSE_READS);
      top.m_axi_rdata = 0;
      if (!refused) std::memcpy(&top.m_axi_rdata, at(burst.address), kBeatBytes);
      top.m_axi_rresp = refused ? kSlaveError : kOkay;
      top.m_axi_rlast = burst.beats == 1;
      read_offered_ = true;
    }
    top.m_axi_rvalid = read_offered_;

    if (!answer_offered_ && is_due(answers_) && !(faults & FAULT_STALL_WRITES) && !stalls()) {
      top.m_axi_bresp = answers_.front().refused ? kSlaveError : kOkay;
      answer_offered_ = true;
    }
    top.m_axi_bvalid = answer_offered_;
  }

  // Takes the handshakes of the coming clock edge.
  void sample(const Vtop& top) {
    if (!top.aresetn) return;
    const bool read_beat = top.m_axi_rvalid && top.m_axi_rready;
    const bool write_beat = top.m_axi_wvalid && top.m_axi_wready;
    read_streak_ = read_beat ? read_streak_ + 1 : 0;
    write_streak_ = write_beat ? write_streak_ + 1 : 0;

    if (read_beat) {
      read_offered_ = false;
      if (advance(reads_.front())) reads_.pop_front();
    }
    if (write_beat) take_write_beat(top);
    if (top.m_axi_bvalid && top.m_axi_bready) {
      answer_offered_ = false;
      answers_.pop_front();
    }
    if (top.m_axi_arvalid && top.m_axi_arready)
      reads_.push_back({top.m_axi_araddr, top.m_axi_arlen + 1u, now_ + DDR_LATENCY, false});
    if (top.m_axi_awvalid && top.m_axi_awready) {
      writes_.push_back({top.m_axi_awaddr, top.m_axi_awlen + 1u, 0, false});
      check_writable(writes_.back());
    }
    ++now_;
  }

  bool stalls() { return stall_percent && random_() % 100 < stall_percent; }
  uint32_t noise() { return random_(); }

 private:
  static constexpr uint32_t kBeatBytes = 8, kOkay = 0, kSlaveError = 2;

  struct Burst {
    uint64_t address;
    uint32_t beats;
    uint64_t due;
    bool refused;
  };

  void check_writable(const Burst& burst) const {
    auto buffer = writable_.upper_bound(burst.address);
    const uint64_t end = burst.address + burst.beats * kBeatBytes;
    if (buffer != writable_.begin() && (--buffer, end <= buffer->first + buffer->second)) return;
    char address[24];
    std::snprintf(address, sizeof address, "%#010llx", static_cast<unsigned long long>(burst.address));
    fail(std::string("bus rule broken: stray write to ") + address);
  }

  void take_write_beat(const Vtop& top) {
    Burst& burst = writes_.front();
    burst.refused |= !exists(burst.address) || (faults & FAULT_REFUSE_WRITES);
    for (uint32_t byte = 0; byte < kBeatBytes && !burst.refused; ++byte)
      if (top.m_axi_wstrb >> byte & 1) at(burst.address)[byte] = top.m_axi_wdata >> 8 * byte;
    if (advance(burst)) {
      burst.due = now_ + DDR_LATENCY;
      answers_.push_back(burst);
      writes_.pop_front();
    }
  }

  // Returns whether that was the last beat.
  static bool advance(Burst& burst) {
    burst.address += kBeatBytes;
    return --burst.beats == 0;
  }

  uint64_t in_window(uint32_t offset) const { return uint64_t{window} << 32 | offset; }
  bool exists(uint64_t address) const { return address - in_window(DDR_BASE) <= DDR_BYTES - kBeatBytes; }
  uint8_t* at(uint64_t address) { return memory_ + (address - in_window(DDR_BASE)); }
  bool is_due(const std::deque<Burst>& bursts) const { return !bursts.empty() && bursts.front().due <= now_; }

  uint8_t* memory_;
  std::minstd_rand random_;
  std::map<uint64_t, uint32_t> writable_;
  std::deque<Burst> reads_, writes_, answers_;
  uint64_t now_ = 0;
  uint32_t read_streak_ = 0, write_streak_ = 0;
  bool read_offered_ = false, answer_offered_ = false;
};
