/* The bitvgg runtime: runs a compiled model on the engine. C99, with no heap and no operating system.
 *
 *     bitvgg_parse(&executable, bytes, size);
 *     bitvgg_load(&network, &platform, &executable, BITVGG_OUTPUTS, memory, 1);
 *     memcpy(bitvgg_input(&network, 0), pixels, executable.input_bytes);
 *     bitvgg_run(&network, 0, 1);
 *     bitvgg_read(&network, 0, 0, scores, sizeof scores);
 *
 * One thread uses an engine at a time.
 */
#ifndef BITVGG_H
#define BITVGG_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "bitvgg_target.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
  BITVGG_OK = 0,
  BITVGG_RUNNING, /* the run that bitvgg_start began has not been finished */
  BITVGG_BAD_ARGUMENT,
  BITVGG_BAD_MEMORY,

  BITVGG_NOT_EXECUTABLE,
  BITVGG_BAD_CHECKSUM,
  BITVGG_WRONG_VERSION,
  BITVGG_MALFORMED,

  BITVGG_NO_ENGINE,
  BITVGG_WRONG_ENGINE_VERSION,
  BITVGG_WRONG_ENGINE_SIZE,
  BITVGG_CLOCK_TOO_FAST,

  /* From here on the hardware has failed. The next run loads the weights again, and is right. */
  BITVGG_READ_ERROR,
  BITVGG_WRITE_ERROR,
  BITVGG_OUT_OF_BOUNDS,
  BITVGG_TIMED_OUT,
  BITVGG_TOO_SLOW,
  BITVGG_STOPPED,
  BITVGG_BUS_STALLED,
  BITVGG_CACHE_FAULT
} bitvgg_status;

/* What a board supplies. Each function gets `context` first. */
typedef struct {
  void *context;
  /* One 32-bit access, `offset` bytes from the engine's base address. */
  uint32_t (*read)(void *context, uint32_t offset);
  void (*write)(void *context, uint32_t offset, uint32_t value);
  /* Write these bytes back to DDR; drop the cache's copy of them. Each must have taken effect when it
   * returns, so on uncached or coherent memory it is still a barrier. Both ends are multiples of
   * BITVGG_ALIGNMENT. */
  void (*flush)(void *context, void *start, size_t bytes);
  void (*invalidate)(void *context, void *start, size_t bytes);
  /* Let at least so many of the engine's cycles pass. */
  void (*wait)(void *context, uint32_t cycles);
  /* NULL to poll. Otherwise each run raises the `irq` pin at its end, and this sleeps until then, or for at
   * most about so many cycles. It may wake early. */
  void (*wait_for_interrupt)(void *context, uint32_t most_cycles);
  /* The clock that the engine really gets, to within 0.1%, or 0 to leave it unchecked. */
  uint32_t clock_khz;
} bitvgg_platform;

/* Contiguous memory, which the CPU sees at `start` and the engine at `address`. Both are multiples of
 * BITVGG_ALIGNMENT, and all its addresses have the same upper 32 bits. */
typedef struct {
  void *start;
  uint64_t address;
  size_t bytes;
} bitvgg_memory;

/* A checked view of an executable's bytes, which must stay in place. They may lie at any address. */
typedef struct {
  const uint8_t *data;
  uint32_t input_bytes; /* of one image: rows, then columns, then channels */
  uint32_t layers;
} bitvgg_executable;

/* The results of a run: the model's outputs, or every layer's. */
typedef enum { BITVGG_OUTPUTS, BITVGG_EVERY_LAYER } bitvgg_results;

/* A vector has one row and one column. Scores are int32_t, and codes uint8_t. */
typedef struct {
  uint32_t rows, columns, channels;
  bool is_scores;
  size_t bytes;
} bitvgg_shape;

/* A model in memory, with `slots` places for an image and its results. Several may share an engine,
 * each with its own memory; the weights are loaded again whenever the model changes. */
typedef struct {
  uint32_t slots;
  uint64_t cycles;      /* of the last run, by the engine's counter */
  uint64_t load_cycles; /* of the last loading of the weights */
  /* The engine writes to these bytes of the memory and to no others. */
  size_t writable_offset, writable_bytes;

  /* The rest is private. */
  bitvgg_platform platform;
  bitvgg_executable executable;
  bitvgg_memory memory;
  const uint8_t *program;
  size_t code_at, constants_at, inputs_at, outputs_at;
  uint64_t expected_cycles;
  uint32_t first, count, runs;
  uint32_t failed_layer, failed_status;
  bool running, weights_loaded, still_draining;
} bitvgg_network;

/* Checks the checksum, the versions, and that every part lies inside the file. */
bitvgg_status bitvgg_parse(bitvgg_executable *executable, const void *data, size_t bytes);
uint32_t bitvgg_result_count(const bitvgg_executable *executable, bitvgg_results results);
/* All zeros if there is no such result. */
bitvgg_shape bitvgg_result_shape(const bitvgg_executable *executable, bitvgg_results results,
                                 uint32_t result);
/* NULL if there is no such layer. */
const char *bitvgg_layer_name(const bitvgg_executable *executable, uint32_t layer);
uint64_t bitvgg_memory_bytes(const bitvgg_executable *executable, bitvgg_results results, uint32_t slots);

/* Checks the engine, stops whatever it runs, copies the model into `memory` and loads the weights. Nothing is
 * written to a design that is refused. After a failure, load again before any call but bitvgg_describe. */
bitvgg_status bitvgg_load(bitvgg_network *network, const bitvgg_platform *platform,
                          const bitvgg_executable *executable, bitvgg_results results, bitvgg_memory memory,
                          uint32_t slots);

/* Where a slot's image goes; NULL if there is no such slot, or the engine is running it. */
uint8_t *bitvgg_input(const bitvgg_network *network, uint32_t slot);

/* bitvgg_start, then bitvgg_finish. */
bitvgg_status bitvgg_run(bitvgg_network *network, uint32_t first, uint32_t count);
/* Starts `count` slots from `first`. The CPU may fill and read the others meanwhile. */
bitvgg_status bitvgg_start(bitvgg_network *network, uint32_t first, uint32_t count);
/* BITVGG_RUNNING, or how the run ended. It waits only to reset an engine that has failed. */
bitvgg_status bitvgg_poll(bitvgg_network *network);
/* Waits for the end of the run. */
bitvgg_status bitvgg_finish(bitvgg_network *network);
/* Stops any run. Unless this gives BITVGG_OK the engine may still write, so the memory must not be reused. */
bitvgg_status bitvgg_stop(bitvgg_network *network);

/* Lowers the `irq` pin, which is a level. An interrupt handler calls this, and nothing else here, and then
 * wakes the sleeper. */
void bitvgg_clear_interrupt(const bitvgg_platform *platform);

/* Copies out a result of a slot's last run, which must have given BITVGG_OK, with the channels last. `bytes`
 * is that of its shape. */
bitvgg_status bitvgg_read(const bitvgg_network *network, uint32_t slot, uint32_t result, void *values,
                          size_t bytes);

/* One line that names the cause, cut to fit `bytes`. `network` is NULL after bitvgg_parse. Returns `text`. */
#define BITVGG_MESSAGE_BYTES 200
const char *bitvgg_describe(const bitvgg_network *network, bitvgg_status status, char *text, size_t bytes);

/* zlib's CRC-32. Start with 0, or go on from an earlier value. */
uint32_t bitvgg_crc32(uint32_t crc, const void *data, size_t bytes);

#ifdef __cplusplus
}
#endif

#endif
