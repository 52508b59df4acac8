/* The calls that c-sim does not make: wrong ones, overlapped ones, and two models on one engine. */
#include <assert.h>
#include <string.h>

#include "example_board.h"
#include "model.h"
#include "other.h"

static bitvgg_platform platform;
static bitvgg_executable executable;
static bitvgg_network network;

static void fill(bitvgg_network *target, uint32_t slot) {
  uint8_t *image = bitvgg_input(target, slot);
  for (uint32_t place = 0; place < MODEL_INPUT_BYTES; ++place) image[place] = MODEL_PATTERN(place);
}

static bool is_right(uint32_t slot) {
  model_output0 scores;
  return bitvgg_read(&network, slot, 0, scores, sizeof scores) == BITVGG_OK &&
         bitvgg_crc32(0, scores, sizeof scores) == MODEL_PATTERN_CRC;
}

static bitvgg_status load(bitvgg_memory memory, uint32_t slots) {
  return bitvgg_load(&network, &platform, &executable, BITVGG_OUTPUTS, memory, slots);
}

static void bad_loads_are_refused(bitvgg_memory good) {
  assert(load(good, 0) == BITVGG_BAD_ARGUMENT);
  assert(load(good, 3) == BITVGG_BAD_MEMORY);
  assert(load(good, UINT32_MAX) == BITVGG_BAD_MEMORY);
  assert(load((bitvgg_memory){NULL, good.address, good.bytes}, 1) == BITVGG_BAD_MEMORY);
  assert(load((bitvgg_memory){(char *)good.start + 8, good.address, good.bytes}, 1) == BITVGG_BAD_MEMORY);
  assert(load((bitvgg_memory){good.start, good.address + 8, good.bytes}, 1) == BITVGG_BAD_MEMORY);
  assert(load((bitvgg_memory){good.start, 0xffffff00u, good.bytes}, 1) == BITVGG_BAD_MEMORY);
  platform.clock_khz = 100101;
  assert(load(good, 1) == BITVGG_CLOCK_TOO_FAST);
  /* From here on, as far above the design's clock as "100 MHz" is above a KV260's 99,999 kHz, and more. */
  platform.clock_khz = 100100;
  assert(bitvgg_run(&network, 0, 1) == BITVGG_BAD_ARGUMENT && !bitvgg_input(&network, 0));

  bitvgg_platform no_flush = platform;
  no_flush.flush = NULL;
  assert(bitvgg_load(&network, &no_flush, &executable, BITVGG_OUTPUTS, good, 1) == BITVGG_BAD_ARGUMENT);
  bitvgg_executable unread;
  assert(bitvgg_parse(&unread, NULL, 0) == BITVGG_NOT_EXECUTABLE);
  assert(bitvgg_load(&network, &platform, &unread, BITVGG_OUTPUTS, good, 1) == BITVGG_BAD_ARGUMENT);
}

static void bad_arguments_are_refused(void) {
  model_output0 scores;
  char text[8];
  assert(bitvgg_run(&network, 0, 0) == BITVGG_BAD_ARGUMENT &&
         bitvgg_run(&network, 1, 2) == BITVGG_BAD_ARGUMENT);
  assert(bitvgg_run(&network, 1, UINT32_MAX) == BITVGG_BAD_ARGUMENT && !bitvgg_input(&network, 2));
  assert(bitvgg_poll(&network) == BITVGG_BAD_ARGUMENT);
  assert(bitvgg_read(&network, 2, 0, scores, sizeof scores) == BITVGG_BAD_ARGUMENT);
  assert(bitvgg_read(&network, 0, 1, scores, sizeof scores) == BITVGG_BAD_ARGUMENT);
  assert(bitvgg_read(&network, 0, 0, scores, sizeof scores - 1) == BITVGG_BAD_ARGUMENT);
  assert(!bitvgg_result_shape(&executable, BITVGG_OUTPUTS, 1).bytes);
  assert(!strcmp(bitvgg_layer_name(&executable, 0), "conv1") &&
         !bitvgg_layer_name(&executable, executable.layers));
  assert(!strcmp(bitvgg_describe(NULL, BITVGG_READ_ERROR, text, sizeof text), "bus err"));
}

static void one_slot_is_filled_while_the_other_runs(void) {
  model_output0 scores;
  bitvgg_status status;
  fill(&network, 0);
  assert(bitvgg_start(&network, 0, 1) == BITVGG_OK);
  assert(!bitvgg_input(&network, 0) && bitvgg_start(&network, 1, 1) == BITVGG_RUNNING);
  assert(bitvgg_read(&network, 0, 0, scores, sizeof scores) == BITVGG_RUNNING);
  fill(&network, 1);
  assert(bitvgg_finish(&network) == BITVGG_OK && bitvgg_start(&network, 1, 1) == BITVGG_OK && is_right(0));
  while ((status = bitvgg_poll(&network)) == BITVGG_RUNNING) continue;
  assert(status == BITVGG_OK && is_right(1));
}

static void a_stopped_run_can_be_repeated(void) {
  assert(bitvgg_start(&network, 0, 2) == BITVGG_OK && bitvgg_stop(&network) == BITVGG_OK);
  assert(bitvgg_run(&network, 0, 2) == BITVGG_OK && is_right(0) && is_right(1));
}

static void two_models_take_turns(bitvgg_memory memory) {
  bitvgg_executable second;
  bitvgg_network other;
  other_output0 scores;
  assert(bitvgg_parse(&second, other_executable, OTHER_EXECUTABLE_BYTES) == BITVGG_OK);
  assert(bitvgg_load(&other, &platform, &second, BITVGG_OUTPUTS, memory, 1) == BITVGG_OK);
  fill(&other, 0);
  for (int turn = 0; turn < 2; ++turn) {
    assert(bitvgg_run(&other, 0, 1) == BITVGG_OK);
    assert(bitvgg_read(&other, 0, 0, scores, sizeof scores) == BITVGG_OK);
    assert(bitvgg_crc32(0, scores, sizeof scores) == OTHER_PATTERN_CRC);
    assert(bitvgg_run(&network, 0, 1) == BITVGG_OK && is_right(0));
  }
  assert(bitvgg_start(&network, 0, 1) == BITVGG_OK && bitvgg_run(&other, 0, 1) == BITVGG_OK);
  assert(bitvgg_finish(&network) == BITVGG_STOPPED);
}

int main(void) {
  static uint8_t odd[MODEL_EXECUTABLE_BYTES + 1];
  bitvgg_memory all;
  const size_t bytes = MODEL_MEMORY_BYTES(2);
  memcpy(odd + 1, model_executable, MODEL_EXECUTABLE_BYTES);
  assert(bitvgg_parse(&executable, odd + 1, MODEL_EXECUTABLE_BYTES) == BITVGG_OK);
  assert(bitvgg_memory_bytes(&executable, BITVGG_OUTPUTS, 2) == bytes);
  assert(board_open(&platform, &all, bytes + OTHER_MEMORY_BYTES(1)));
  const bitvgg_memory memory = {all.start, all.address, bytes};

  bad_loads_are_refused(memory);
  assert(load(memory, 2) == BITVGG_OK);
  bad_arguments_are_refused();
  one_slot_is_filled_while_the_other_runs();
  a_stopped_run_can_be_repeated();
  two_models_take_turns((bitvgg_memory){(char *)all.start + bytes, all.address + bytes, all.bytes - bytes});
  return 0;
}
