/* One tile of sums of products of unsigned and signed bytes, in the fastest exact way that the processor has. */

#pragma once

#include <stdint.h>
#include <string.h>
#ifdef __AVX2__
#include <immintrin.h>
#endif

#if defined(__AVX2__) && !defined(__AVX512VNNI__)
#define AVX2_ALONE 1
#else
#define AVX2_ALONE 0
#endif

#ifdef __AVX512VNNI__
#define LANES 16
#else
#define LANES 8
#endif
#define TILE_ROWS 8
#define TILE_COLUMNS 32
/* The last tile may be half as wide. */
#define COLUMN_GROUP 16
#define GRADIENT_ZERO 128
#define TILE_VECTORS (TILE_COLUMNS / LANES)
#define UNROLLED _Pragma("GCC unroll 8")

/* GCC's notation, which builds for any processor. */
typedef int32_t ints __attribute__((vector_size(4 * LANES), aligned(1), may_alias));
typedef uint32_t words __attribute__((vector_size(4 * LANES)));
typedef float floats __attribute__((vector_size(4 * LANES), aligned(1), may_alias));
typedef uint8_t bytes __attribute__((vector_size(LANES), aligned(1), may_alias));
typedef ints tile[TILE_ROWS][TILE_VECTORS];

/* Of lanes from 0 to 255. With AVX2 alone, GCC would convert one at a time. */
static inline bytes narrowed(ints lanes) {
#if AVX2_ALONE
  __m128i shorts = _mm_packs_epi32(_mm256_castsi256_si128((__m256i)lanes), _mm256_extracti128_si256((__m256i)lanes, 1));
  return (bytes)_mm_cvtsi128_si64(_mm_packus_epi16(shorts, shorts));
#else
  return __builtin_convertvector(lanes, bytes);
#endif
}

/* At each step, four bytes of each row meet four of each column. `right` is a panel: the columns' bytes,
 * one step after another. No product is above `largest` in size. Only so many `vectors` are wanted. */
struct operands {
  const uint8_t *left;
  const int64_t *rows, *left_steps;
  const int8_t *right;
  int64_t steps, largest, vectors;
};

static inline int vectors_in(int64_t columns) { return (columns < TILE_COLUMNS ? columns : TILE_COLUMNS) / LANES; }

/* A block is the part of a tile whose sums fit the registers. */
#define BLOCK_ROWS (LANES / 2)
#define BLOCK_VECTORS 2
#define FOR_BLOCK \
  UNROLLED for (int row = 0; row < BLOCK_ROWS; row++) UNROLLED for (int vector = 0; vector < BLOCK_VECTORS; vector++)
typedef ints block[BLOCK_ROWS][BLOCK_VECTORS];

static inline ints left_four(struct operands of, int row, int64_t step) {
  int32_t four;
  memcpy(&four, of.left + of.rows[row] + of.left_steps[step], sizeof four);
  return (ints){0} + four;
}

static inline ints right_fours(struct operands of, int vector, int64_t step) {
  return ((const ints *)of.right)[step * TILE_VECTORS + vector];
}

/* Adds to each lane the products of its four unsigned bytes with its four signed ones. */
static inline ints add_products(ints sums, ints left, ints right) {
#if defined(__AVX512VNNI__)
  return (ints)_mm512_dpbusd_epi32((__m512i)sums, (__m512i)left, (__m512i)right);
#elif defined(__AVX2__)
  __m256i even = _mm256_madd_epi16((__m256i)(left & 0x00ff00ff), _mm256_srai_epi16((__m256i)((words)right << 8), 8));
  __m256i odd = _mm256_madd_epi16(_mm256_srli_epi16((__m256i)left, 8), _mm256_srai_epi16((__m256i)right, 8));
  return sums + (ints)even + (ints)odd;
#else
  for (int bit = 0; bit < 32; bit += 8) sums += (left >> bit & 255) * ((ints)((words)right << (24 - bit)) >> 24);
  return sums;
#endif
}

static inline void multiply_block(block sums, struct operands of) {
  block held = {0};
  for (int64_t step = 0; step < of.steps; step++)
    FOR_BLOCK held[row][vector] =
        add_products(held[row][vector], left_four(of, row, step), right_fours(of, vector, step));
  memcpy(sums, held, sizeof held);
}

#if AVX2_ALONE
/* Twice as fast: pairs of products add up in 16 bits, for as many steps as cannot overflow. */
static inline void multiply_small_block(block sums, struct operands of, int64_t safe_steps) {
  memset(sums, 0, sizeof(block));
  for (int64_t step = 0; step < of.steps;) {
    __v16hi pairs[BLOCK_ROWS][BLOCK_VECTORS] = {0};
    for (int64_t end = step + safe_steps < of.steps ? step + safe_steps : of.steps; step < end; step++) {
      ints right[BLOCK_VECTORS] = {right_fours(of, 0, step), right_fours(of, 1, step)};
      /* Keeps them in registers, where GCC would load them again for each row. */
      __asm__("" : "+x"(right[0]), "+x"(right[1]));
      FOR_BLOCK pairs[row][vector] +=
          (__v16hi)_mm256_maddubs_epi16((__m256i)left_four(of, row, step), (__m256i)right[vector]);
    }
    FOR_BLOCK sums[row][vector] += (ints)_mm256_madd_epi16((__m256i)pairs[row][vector], _mm256_set1_epi16(1));
  }
}

/* Half as fast again: one pair of products fits 16 bits. */
static inline void multiply_pairs_block(block sums, struct operands of) {
  block held = {0};
  for (int64_t step = 0; step < of.steps; step++)
    FOR_BLOCK held[row][vector] += (ints)_mm256_madd_epi16(
        _mm256_maddubs_epi16((__m256i)left_four(of, row, step), (__m256i)right_fours(of, vector, step)),
        _mm256_set1_epi16(1));
  memcpy(sums, held, sizeof held);
}
#else
#define multiply_small_block(sums, of, safe_steps) multiply_block(sums, of)
#define multiply_pairs_block multiply_block
#endif

static inline void multiply_tile(tile sums, struct operands of) {
  const int32_t safe_steps = INT16_MAX / (2 * (int32_t)of.largest);
  for (int first_vector = 0; first_vector < of.vectors; first_vector += BLOCK_VECTORS)
    for (int first_row = 0; first_row < TILE_ROWS; first_row += BLOCK_ROWS) {
      struct operands part = of;
      part.rows += first_row;
      part.right += first_vector * sizeof(ints);
      block held;
      /* Widening every few steps costs more than it saves. */
      if (safe_steps > 3)
        multiply_small_block(held, part, safe_steps);
      else if (safe_steps)
        multiply_pairs_block(held, part);
      else
        multiply_block(held, part);
      FOR_BLOCK sums[first_row + row][first_vector + vector] = held[row][vector];
    }
}
