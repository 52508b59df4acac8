/* One tile of sums of 2-bit codes under weights of ±1, by look-up: one shuffle gives 32 sums of four.
 *
 * Four codes pick a table, and each column's four signs pick an entry. Under a weight of -1 the entry
 * counts TOP_CODE - code, so that none is negative; the caller takes that excess off. */

#pragma once

#include "tile.h"

#define TOP_CODE 3
#define TABLE_BYTES 16
#define STEPS_IN_A_BYTE (UINT8_MAX / (4 * TOP_CODE))

typedef uint8_t entries __attribute__((vector_size(TILE_COLUMNS), aligned(1), may_alias));
typedef uint16_t entry_pairs __attribute__((vector_size(TILE_COLUMNS)));
typedef uint16_t table_offset;

/* VNNI multiplies as fast, and without AVX2 there is no shuffle. */
const int64_t look_up_pays = AVX2_ALONE;

static _Alignas(TABLE_BYTES) uint8_t tables[256 * TABLE_BYTES];

__attribute__((constructor)) static void fill_tables(void) {
  for (int codes = 0; codes < 256; codes++)
    for (int negatives = 0; negatives < TABLE_BYTES; negatives++)
      for (int place = 0; place < 4; place++) {
        int code = codes >> 2 * place & TOP_CODE;
        tables[codes * TABLE_BYTES + negatives] += negatives >> place & 1 ? TOP_CODE - code : code;
      }
}

static inline table_offset table_of(uint32_t four_codes) {
  return ((four_codes | four_codes >> 6 | four_codes >> 12 | four_codes >> 18) & 255) * TABLE_BYTES;
}

static inline entries looked_up(const uint8_t *table, entries negatives) {
#ifdef __AVX2__
  return (entries)_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(*(const __m128i *)table), (__m256i)negatives);
#else
  for (int column = 0; column < TILE_COLUMNS; column++) negatives[column] = table[negatives[column]];
  return negatives;
#endif
}

/* `left` holds a table's offset for each four codes, and `right` a byte of signs for each four weights,
 * with the panel's two halves interleaved. Sums must fit 16 bits. */
static inline void look_up_tile(tile sums, struct operands of) {
  entry_pairs halves[TILE_ROWS][2] = {0};
  for (int64_t step = 0; step < of.steps;) {
    entries held[TILE_ROWS] = {0};
    for (int64_t end = step + STEPS_IN_A_BYTE < of.steps ? step + STEPS_IN_A_BYTE : of.steps; step < end; step++)
      UNROLLED for (int row = 0; row < TILE_ROWS; row++) {
        table_offset table = *(const table_offset *)(of.left + of.rows[row] + of.left_steps[step]);
        held[row] += looked_up(tables + table, ((const entries *)of.right)[step]);
      }
    UNROLLED for (int row = 0; row < TILE_ROWS; row++) {
      halves[row][0] += (entry_pairs)held[row] & 255;
      halves[row][1] += (entry_pairs)held[row] >> 8;
    }
  }
  typedef uint16_t shorts __attribute__((vector_size(2 * LANES), may_alias));
  for (int row = 0; row < TILE_ROWS; row++)
    for (int vector = 0; vector < TILE_VECTORS; vector++)
      sums[row][vector] = __builtin_convertvector(((shorts *)halves[row])[vector], ints);
}
