/* Products of unsigned and signed bytes.
 *
 * Nothing here knows a convolution: tables of byte offsets from convolution.py say what meets what.
 * Every sum has a fixed order, so the results do not depend on the number of threads. */

#include "lookup.h"
#include "tile.h"

/* Few enough for the cache that can feed the products: VNNI needs the first. */
#define STEPS_AT_ONCE (AVX2_ALONE ? 512 : 128)
#define CACHE_LINE 64

/* results = scale * (the products - excess), where each `pool` rows give their greatest and its place.
 * With `look_up` the operands are as lookup.h has them. */
void multiply(int64_t threads, int64_t look_up, const uint8_t *left, const int64_t *rows, int64_t row_count,
              const int64_t *left_steps, const int8_t *panels, int64_t steps, int64_t largest, int64_t columns,
              const int32_t *excess, double scale, int64_t pool, float *results, uint8_t *winners) {
#pragma omp parallel for num_threads(threads)
  for (int64_t first = 0; first < row_count; first += TILE_ROWS)
    for (int64_t panel = 0; panel < columns; panel += TILE_COLUMNS) {
      /* Memory delivers the results' lines and the next tile's new inputs while this tile multiplies. */
      const int vectors = vectors_in(columns - panel);
      for (int64_t result = first / pool; result < (first + TILE_ROWS) / pool; result++)
        for (int column = 0; column < LANES * vectors; column += CACHE_LINE / sizeof(float))
          __builtin_prefetch(results + result * columns + panel + column, 1);
      for (int64_t row = first + TILE_ROWS; row < first + 2 * TILE_ROWS && row < row_count; row++)
        __builtin_prefetch(left + rows[row] + left_steps[steps - 1] - panel / TILE_COLUMNS * CACHE_LINE, 0, 2);
      tile sums;
      const int8_t *right = panels + (look_up ? 1 : 4) * panel * steps;
      struct operands of = {left, rows + first, left_steps, right, steps, largest, vectors};
      (look_up ? look_up_tile : multiply_tile)(sums, of);
      for (int64_t row = 0, result = first / pool; row < TILE_ROWS; row += pool, result++)
        for (int vector = 0; vector < vectors; vector++) {
          int64_t column = panel + LANES * vector, at = result * columns + column;
          ints best = sums[row][vector], winner = {0};
          for (int place = 1; place < pool; place++) {
            ints better = sums[row + place][vector] > best;
            best = (better & sums[row + place][vector]) | (~better & best);
            winner = (better & place) | (~better & winner);
          }
          best -= *(const ints *)(excess + column);
          *(floats *)(results + at) = __builtin_convertvector(best, floats) * (float)scale;
          if (pool > 1) *(bytes *)(winners + at) = narrowed(winner);
        }
    }
}

/* Puts the same byte of each quarter side by side, less `zero`, so that one product spans four images. */
static inline void interleave_run(const uint8_t *restrict codes, int64_t quarter, int64_t count, uint8_t zero,
                                  uint8_t *restrict fours) {
  for (int64_t at = 0; at < count; at++)
    for (int part = 0; part < 4; part++) fours[4 * at + part] = codes[part * quarter + at] - zero;
}

void interleave(int64_t threads, const uint8_t *codes, int64_t quarter, uint8_t *fours) {
#pragma omp parallel for num_threads(threads)
  for (int64_t part = 0; part < threads; part++) {
    int64_t first = quarter * part / threads, end = quarter * (part + 1) / threads;
    interleave_run(codes + first, quarter, end - first, 0, fours + 4 * first);
  }
}

/* results += the products of interleaved codes with a gradient's. */
void accumulate(int64_t threads, const uint8_t *left, const int64_t *rows, int64_t row_count,
                const int64_t *left_steps, const uint8_t *gradient, int64_t quarter, const int64_t *gradient_steps,
                int64_t steps, int64_t largest, int64_t columns, int32_t *results) {
#pragma omp parallel num_threads(threads)
  for (int64_t done = 0; done < steps; done += STEPS_AT_ONCE) {
    int64_t now = steps - done < STEPS_AT_ONCE ? steps - done : STEPS_AT_ONCE;
    for (int64_t panel = 0; panel < columns; panel += TILE_COLUMNS) {
      _Alignas(64) uint8_t right[STEPS_AT_ONCE][4 * TILE_COLUMNS];
      const int vectors = vectors_in(columns - panel);
      for (int64_t step = 0; step < now; step++) {
        const uint8_t *from = gradient + gradient_steps[done + step] + panel;
        if (vectors == TILE_VECTORS)
          interleave_run(from, quarter, TILE_COLUMNS, GRADIENT_ZERO, right[step]);
        else
          interleave_run(from, quarter, COLUMN_GROUP, GRADIENT_ZERO, right[step]);
      }
      /* A static schedule gives a thread the same tiles each time, so none has to wait. */
#pragma omp for schedule(static) nowait
      for (int64_t first = 0; first < row_count; first += TILE_ROWS) {
        tile sums;
        struct operands of = {left, rows + first, left_steps + done, (int8_t *)right, now, largest, vectors};
        multiply_tile(sums, of);
        for (int row = 0; row < TILE_ROWS; row++)
          for (int vector = 0; vector < vectors; vector++)
            *(ints *)(results + (first + row) * columns + panel + LANES * vector) += sums[row][vector];
      }
    }
  }
}

void pick_tables(int64_t threads, const uint32_t *restrict fours, int64_t count, table_offset *restrict offsets) {
#pragma omp parallel for num_threads(threads)
  for (int64_t at = 0; at < count; at++) offsets[at] = table_of(fours[at]);
}

/* Writes each pixel's values, in units of `step` above `zero`, at its place. */
void place_codes(int64_t threads, const float *restrict values, int64_t pixels, int64_t channels, double step,
                 int64_t zero, const int64_t *places, uint8_t *restrict codes) {
  const float per_step = 1 / step, offset = zero + 0.5;
#pragma omp parallel for num_threads(threads)
  for (int64_t pixel = 0; pixel < pixels; pixel++) {
    uint8_t *place = codes + places[pixel];
    for (int64_t channel = 0; channel < channels; channel++) {
      int32_t code = values[pixel * channels + channel] * per_step + offset;
      /* bfloat16 can round the top code up. */
      place[channel] = code > UINT8_MAX ? UINT8_MAX : code;
    }
  }
}

/* Copies each row of pixels of three bytes to its place, where they lie four bytes apart. */
void place_pictures(int64_t threads, const uint8_t *restrict pixels, int64_t rows, int64_t width,
                    const int64_t *places, uint8_t *restrict codes) {
#pragma omp parallel for num_threads(threads)
  for (int64_t row = 0; row < rows; row++)
    for (int64_t column = 0; column < width; column++)
      memcpy(codes + places[row] + 4 * column, pixels + 3 * (row * width + column), 3);
}
