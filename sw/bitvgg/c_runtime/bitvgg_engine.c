/* Loads a model, starts the engine and waits for it, and recovers from a failed run. */
#include <string.h>

#include "bitvgg_fields.h"

#define FAULTS \
  (BITVGG_FLAG_READ_ERROR | BITVGG_FLAG_WRITE_ERROR | BITVGG_FLAG_OUT_OF_BOUNDS | BITVGG_FLAG_TIMED_OUT)
#define BOTH_INTERRUPTS (BITVGG_INTERRUPT_DONE | BITVGG_INTERRUPT_ERROR)

#define GET(network, name) (network)->platform.read((network)->platform.context, BITVGG_REGISTER_##name)
#define SET(network, name, value) \
  (network)->platform.write((network)->platform.context, BITVGG_REGISTER_##name, (uint32_t)(value))

/* The memory holds, in this order: the setup program, the main one, the constants, the images, their results,
 * and the scratch buffer. */
static uint64_t code_bytes(const uint8_t *program) {
  return (uint64_t)FIELD(program, PROGRAM_CODE_COUNT) * BITVGG_INSTRUCTION_BYTES;
}

static uint64_t model_bytes(const uint8_t *data, const uint8_t *program) {
  return aligned(code_bytes(data + BITVGG_AT_HEADER_SETUP)) + aligned(code_bytes(program)) +
         aligned(FIELD(data, HEADER_CONSTANTS_COUNT));
}

uint64_t bitvgg_memory_bytes(const bitvgg_executable *executable, bitvgg_results results, uint32_t slots) {
  if (!executable->data) return 0;
  const uint8_t *program = program_for(executable, results);
  const uint64_t slot_bytes = aligned(executable->input_bytes) + FIELD(program, PROGRAM_OUTPUT_BYTES);
  return model_bytes(executable->data, program) + slots * slot_bytes + FIELD(program, PROGRAM_SCRATCH_BYTES);
}

static size_t input_stride(const bitvgg_network *network) {
  return (size_t)aligned(network->executable.input_bytes);
}

static uint8_t *slot_input(const bitvgg_network *network, uint32_t slot) {
  return (uint8_t *)network->memory.start + network->inputs_at + slot * input_stride(network);
}

uint8_t *bitvgg_input(const bitvgg_network *network, uint32_t slot) {
  return is_idle_slot(network, slot) ? slot_input(network, slot) : NULL;
}

static uint32_t low_address(const bitvgg_network *network, size_t offset) {
  return (uint32_t)(network->memory.address + offset);
}

static bitvgg_status check_engine(const bitvgg_network *network) {
  const uint8_t *data = network->executable.data;
  if (GET(network, IDENTITY) != BITVGG_IDENTITY) return BITVGG_NO_ENGINE;
  if (GET(network, VERSION) != BITVGG_ENGINE_VERSION) return BITVGG_WRONG_ENGINE_VERSION;
  if (GET(network, LANES) != FIELD(data, HEADER_LANES) ||
      GET(network, MAP_DEPTH) != FIELD(data, HEADER_MAP_DEPTH) ||
      GET(network, WEIGHT_DEPTH) != FIELD(data, HEADER_WEIGHT_DEPTH))
    return BITVGG_WRONG_ENGINE_SIZE;
  uint32_t built_for = GET(network, CLOCK_KHZ);
  uint32_t fastest = built_for + built_for / BITVGG_CLOCK_TOLERANCE;
  return network->platform.clock_khz > fastest ? BITVGG_CLOCK_TOO_FAST : BITVGG_OK;
}

/* False if DDR has not finished the bursts in flight, which are never abandoned. */
static bool reset(const bitvgg_network *network) {
  if (!(GET(network, STATUS) & BITVGG_FLAG_BUSY)) return true;
  SET(network, CONTROL, BITVGG_CONTROL_ABORT);
  for (int poll = 0; poll < BITVGG_RESET_POLLS; ++poll) {
    network->platform.wait(network->platform.context, BITVGG_WATCHDOG_CYCLES / BITVGG_RESET_POLLS);
    if (!(GET(network, STATUS) & BITVGG_FLAG_BUSY)) return true;
  }
  return false;
}

bitvgg_status bitvgg_stop(bitvgg_network *network) {
  if (!network->program) return BITVGG_BAD_ARGUMENT;
  network->running = network->weights_loaded = false;
  if (reset(network)) return BITVGG_OK;
  network->failed_status = GET(network, STATUS);
  return BITVGG_BUS_STALLED;
}

void bitvgg_clear_interrupt(const bitvgg_platform *platform) {
  platform->write(platform->context, BITVGG_REGISTER_INTERRUPT_PENDING, BOTH_INTERRUPTS);
}

/* With no slots, runs the setup program, which may write nowhere. */
static void launch(bitvgg_network *network, uint32_t first, uint32_t count) {
  const uint8_t *program = count ? network->program : network->executable.data + BITVGG_AT_HEADER_SETUP;
  const size_t output_stride = FIELD(network->program, PROGRAM_OUTPUT_BYTES);
  const uint32_t images = count ? count : 1;
  SET(network, ADDRESS_HIGH, network->memory.address >> 32);
  SET(network, PROGRAM_ADDRESS, low_address(network, count ? network->code_at : 0));
  SET(network, PROGRAM_LENGTH, FIELD(program, PROGRAM_CODE_COUNT));
  SET(network, IMAGES, images);
  SET(network, CONSTANTS_ADDRESS, low_address(network, network->constants_at));
  SET(network, INPUT_ADDRESS, low_address(network, network->inputs_at + first * input_stride(network)));
  SET(network, INPUT_STRIDE, count ? input_stride(network) : 0);
  SET(network, OUTPUT_ADDRESS, low_address(network, network->outputs_at + first * output_stride));
  SET(network, OUTPUT_STRIDE, count ? output_stride : 0);
  SET(network, SCRATCH_ADDRESS, low_address(network, network->outputs_at + network->slots * output_stride));
  SET(network, SCRATCH_SIZE, count ? FIELD(program, PROGRAM_SCRATCH_BYTES) : 0);
  SET(network, WATCHDOG, BITVGG_WATCHDOG_CYCLES);
  SET(network, INTERRUPT_ENABLE, network->platform.wait_for_interrupt ? BOTH_INTERRUPTS : 0);
  network->first = first;
  network->count = count;
  network->cycles = 0;
  network->expected_cycles = images * program_cycles(program);
  network->running = true;
  /* After a failed run nothing on chip is trusted. */
  network->weights_loaded = false;
  SET(network, CONTROL, BITVGG_CONTROL_START);
}

static bitvgg_status load_weights(bitvgg_network *network) {
  bitvgg_status status = check_engine(network);
  if (status == BITVGG_OK) status = bitvgg_stop(network);
  if (status != BITVGG_OK) return status;
  launch(network, 0, 0);
  status = bitvgg_finish(network);
  network->load_cycles = network->cycles;
  return status;
}

static bool is_usable(bitvgg_memory memory, uint64_t needed) {
  const uint64_t window_left = (UINT64_C(1) << 32) - (uint32_t)memory.address;
  return memory.start && (uintptr_t)memory.start % BITVGG_ALIGNMENT == 0 &&
         memory.address % BITVGG_ALIGNMENT == 0 && needed <= memory.bytes && needed <= window_left;
}

/* Returns where the next thing may start. */
static size_t place(bitvgg_network *network, size_t at, const uint8_t *section, uint32_t entry_bytes) {
  const size_t bytes = (size_t)FIELD(section, SECTION_COUNT) * entry_bytes;
  memcpy((uint8_t *)network->memory.start + at, network->executable.data + FIELD(section, SECTION_OFFSET),
         bytes);
  return at + (size_t)aligned(bytes);
}

static void copy_model(bitvgg_network *network, uint32_t slots, size_t bytes) {
  const uint8_t *data = network->executable.data, *setup = data + BITVGG_AT_HEADER_SETUP;
  network->code_at = place(network, 0, setup + BITVGG_AT_PROGRAM_CODE, BITVGG_INSTRUCTION_BYTES);
  network->constants_at =
      place(network, network->code_at, network->program + BITVGG_AT_PROGRAM_CODE, BITVGG_INSTRUCTION_BYTES);
  network->inputs_at = place(network, network->constants_at, data + BITVGG_AT_HEADER_CONSTANTS, 1);
  network->writable_offset = network->outputs_at = network->inputs_at + slots * input_stride(network);
  network->writable_bytes = bytes - network->outputs_at;
  /* All of it: a dirty line in the scratch buffer would land on top of what the engine writes. */
  network->platform.flush(network->platform.context, network->memory.start, bytes);
}

bitvgg_status bitvgg_load(bitvgg_network *network, const bitvgg_platform *platform,
                          const bitvgg_executable *executable, bitvgg_results results, bitvgg_memory memory,
                          uint32_t slots) {
  /* `platform` and `executable` may lie inside `network`. */
  const bitvgg_network fresh = {.memory = memory, .platform = *platform, .executable = *executable};
  const uint64_t needed = bitvgg_memory_bytes(executable, results, slots);
  *network = fresh;
  platform = &network->platform;
  if (!platform->read || !platform->write || !platform->flush || !platform->invalidate || !platform->wait ||
      !needed || !slots)
    return BITVGG_BAD_ARGUMENT;
  if (!is_usable(memory, needed)) return BITVGG_BAD_MEMORY;
  bitvgg_status status = check_engine(network);
  if (status != BITVGG_OK) return status;
  network->program = program_for(&network->executable, results);
  /* An earlier run may still be writing to this memory. */
  status = bitvgg_stop(network);
  if (status != BITVGG_OK) return status;
  copy_model(network, slots, (size_t)needed);
  status = load_weights(network);
  network->slots = status == BITVGG_OK ? slots : 0;
  return status;
}

/* False if the design has since been reset, reloaded or given another model. The constants never lie at
 * address 0, which a reset leaves. */
static bool is_own_run(const bitvgg_network *network) {
  return GET(network, CONSTANTS_ADDRESS) == low_address(network, network->constants_at) &&
         GET(network, ADDRESS_HIGH) == network->memory.address >> 32;
}

/* A marker in the last result's place tells stale results from new. It differs from run to run, so that no
 * true result is taken for it twice. */
static uint64_t marker(const bitvgg_network *network) { return network->runs * UINT64_C(0x9e3779b97f4a7c15); }

static uint8_t *marker_place(const bitvgg_network *network, uint32_t slot) {
  const uint32_t last = FIELD(network->program, PROGRAM_RESULTS_COUNT) - 1;
  return slot_outputs(network, slot) +
         FIELD(result_entry(network->executable.data, network->program, last), RESULT_OFFSET);
}

bitvgg_status bitvgg_start(bitvgg_network *network, uint32_t first, uint32_t count) {
  if (network->running) return BITVGG_RUNNING;
  if (!count || first >= network->slots || count > network->slots - first) return BITVGG_BAD_ARGUMENT;
  if (!network->weights_loaded || (GET(network, STATUS) & BITVGG_FLAG_BUSY) || !is_own_run(network)) {
    const bitvgg_status status = load_weights(network);
    if (status != BITVGG_OK) return status;
  }
  network->runs = network->runs % UINT32_MAX + 1;
  const uint64_t mark = marker(network);
  for (uint32_t slot = first; slot < first + count; ++slot)
    memcpy(marker_place(network, slot), &mark, sizeof mark);
  const bitvgg_platform *platform = &network->platform;
  const size_t output_bytes = (size_t)count * FIELD(network->program, PROGRAM_OUTPUT_BYTES);
  platform->flush(platform->context, slot_input(network, first), count * input_stride(network));
  platform->flush(platform->context, slot_outputs(network, first), output_bytes);
  launch(network, first, count);
  return BITVGG_OK;
}

static bitvgg_status receive(const bitvgg_network *network) {
  const uint64_t mark = marker(network);
  const size_t bytes = (size_t)network->count * FIELD(network->program, PROGRAM_OUTPUT_BYTES);
  if (bytes)
    network->platform.invalidate(network->platform.context, slot_outputs(network, network->first), bytes);
  for (uint32_t slot = network->first; slot < network->first + network->count; ++slot)
    if (!memcmp(marker_place(network, slot), &mark, sizeof mark)) return BITVGG_CACHE_FAULT;
  return BITVGG_OK;
}

static uint64_t read_cycles(const bitvgg_network *network) {
  const uint32_t high = GET(network, CYCLES_HIGH), low = GET(network, CYCLES_LOW);
  /* The lower half may have wrapped between the two. */
  return GET(network, CYCLES_HIGH) == high ? (uint64_t)high << 32 | low : ((uint64_t)high + 1) << 32;
}

static bitvgg_status cause(uint32_t flags, bool is_overdue) {
  if (flags & BITVGG_FLAG_READ_ERROR) return BITVGG_READ_ERROR;
  if (flags & BITVGG_FLAG_WRITE_ERROR) return BITVGG_WRITE_ERROR;
  if (flags & BITVGG_FLAG_OUT_OF_BOUNDS) return BITVGG_OUT_OF_BOUNDS;
  if (flags & BITVGG_FLAG_TIMED_OUT) return BITVGG_TIMED_OUT;
  return is_overdue ? BITVGG_TOO_SLOW : BITVGG_STOPPED;
}

bitvgg_status bitvgg_poll(bitvgg_network *network) {
  if (!network->running) return BITVGG_BAD_ARGUMENT;
  /* The engine's counter is the clock, so a wait may end early. If it stands still, the run has ended or been
   * stopped. The status comes last, for then it is no older than the counts. */
  const uint64_t before = read_cycles(network);
  network->cycles = read_cycles(network);
  const uint32_t flags = GET(network, STATUS);
  const bool is_counting = network->cycles != before;
  const bool is_overdue =
      network->cycles > BITVGG_SLOWDOWN_LIMIT * network->expected_cycles + 2 * BITVGG_WATCHDOG_CYCLES;
  if (is_counting && !is_overdue && (flags & BITVGG_FLAG_BUSY) && !(flags & FAULTS)) return BITVGG_RUNNING;

  network->running = false;
  if (network->platform.wait_for_interrupt) bitvgg_clear_interrupt(&network->platform);
  /* BUSY falls a cycle after DONE rises. */
  if ((flags & (BITVGG_FLAG_DONE | FAULTS)) == BITVGG_FLAG_DONE && is_own_run(network) && reset(network)) {
    if (is_counting) network->cycles = read_cycles(network);
    network->weights_loaded = true;
    return receive(network);
  }
  network->failed_status = flags;
  network->failed_layer = GET(network, LAYER);
  network->still_draining = !reset(network);
  return cause(flags, is_counting && is_overdue);
}

bitvgg_status bitvgg_finish(bitvgg_network *network) {
  const bitvgg_platform *platform = &network->platform;
  void (*wait)(void *, uint32_t) =
      platform->wait_for_interrupt ? platform->wait_for_interrupt : platform->wait;
  bitvgg_status status;
  while ((status = bitvgg_poll(network)) == BITVGG_RUNNING) {
    const uint64_t cycles = network->cycles, expected = network->expected_cycles;
    uint64_t pause = cycles < expected ? expected - cycles : (cycles - expected) / 4;
    /* The pin wakes a sleeper, so its limit only bounds how late an abort or a crawling run is noticed. */
    if (platform->wait_for_interrupt) pause += expected + BITVGG_WATCHDOG_CYCLES;
    pause = pause < BITVGG_SHORTEST_WAIT ? BITVGG_SHORTEST_WAIT : pause > UINT32_MAX ? UINT32_MAX : pause;
    wait(platform->context, (uint32_t)pause);
  }
  return status;
}

bitvgg_status bitvgg_run(bitvgg_network *network, uint32_t first, uint32_t count) {
  const bitvgg_status status = bitvgg_start(network, first, count);
  return status == BITVGG_OK ? bitvgg_finish(network) : status;
}
