/* Loads and runs what backend.py sends, through the runtime's public calls alone. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "link.h"

static bitvgg_network network;
static bitvgg_executable executable;
static bitvgg_results results;

/* Of the exact size, so that a sanitizer sees any access past the end. */
static void *allocate(size_t bytes) {
  void *block = malloc(bytes);
  if (bytes && !block) {
    fprintf(stderr, "error: out of memory\n");
    exit(EXIT_FAILURE);
  }
  return block;
}

static bitvgg_status load(uint32_t bytes, uint32_t slots, bitvgg_results wanted) {
  static uint8_t *data;
  bitvgg_platform platform;
  bitvgg_memory memory;
  memset(&network, 0, sizeof network);
  free(data);
  link_receive(data = allocate(bytes), bytes);
  results = wanted;
  bitvgg_status status = bitvgg_parse(&executable, data, bytes);
  if (status != BITVGG_OK) return status;
  const uint64_t needed = bitvgg_memory_bytes(&executable, results, slots);
  if (needed > DDR_BYTES || !board_open(&platform, &memory, (size_t)needed)) return BITVGG_BAD_MEMORY;
  status = bitvgg_load(&network, &platform, &executable, results, memory, slots);
  link_call(CALL_WRITABLE, (uint32_t)network.writable_offset, (uint32_t)network.writable_bytes);
  return status;
}

/* Sends each result in turn, for all the images. */
static bitvgg_status run(uint32_t first, uint32_t count) {
  for (uint32_t slot = first; slot < first + count; ++slot)
    link_receive(bitvgg_input(&network, slot), executable.input_bytes);
  bitvgg_status status = bitvgg_run(&network, first, count);
  for (uint32_t result = 0; status == BITVGG_OK && result < bitvgg_result_count(&executable, results);
       ++result) {
    const size_t bytes = bitvgg_result_shape(&executable, results, result).bytes;
    uint8_t *values = allocate(count * bytes);
    for (uint32_t image = 0; status == BITVGG_OK && image < count; ++image)
      status = bitvgg_read(&network, first + image, result, values + image * bytes, bytes);
    link_send(values, count * bytes);
    free(values);
  }
  return status;
}

int main(void) {
  bitvgg_status status = BITVGG_OK;
  for (;;) {
    char message[BITVGG_MESSAGE_BYTES];
    const uint64_t counts[] = {network.cycles, network.load_cycles};
    bitvgg_describe(&network, status, message, sizeof message);
    link_send(counts, sizeof counts);
    link_send(message, status == BITVGG_OK ? 0 : strlen(message));

    uint32_t arguments[3];
    const uint32_t command = link_call(CALL_IDLE, status >= BITVGG_READ_ERROR, 0);
    link_receive(arguments, sizeof arguments);
    if (command == COMMAND_LOAD)
      status = load(arguments[0], arguments[1], arguments[2] ? BITVGG_EVERY_LAYER : BITVGG_OUTPUTS);
    else status = run(arguments[0], arguments[1]);
  }
}
