/* Rounds a gradient to bytes. */

#include "tile.h"

/* The bits of a float's size order as the sizes do, with NaN above all. */
void find_peaks(int64_t threads, const int32_t *restrict values, int64_t pixels, int64_t channels,
                int32_t *restrict peaks) {
#pragma omp parallel for num_threads(threads) reduction(max : peaks[:channels])
  for (int64_t pixel = 0; pixel < pixels; pixel++)
    for (int64_t channel = 0; channel < channels; channel++) {
      int32_t size = values[pixel * channels + channel] & INT32_MAX;
      peaks[channel] = size > peaks[channel] ? size : peaks[channel];
    }
}

/* From 0 up to 1: a hash of each counter (Wellons's lowbias32), cut to what a sum with a byte keeps. */
static inline floats noise(uint32_t first) {
  words hash;
  for (int lane = 0; lane < LANES; lane++) hash[lane] = lane;
  hash += first;
  hash = (hash ^ hash >> 16) * 0x7feb352du;
  hash = (hash ^ hash >> 15) * 0x846ca68bu;
  return __builtin_convertvector((ints)(hash >> 17), floats) * 0x1p-15f;
}

/* Rounds values * gain up or down at random, which keeps their means, and undoes the pool.
 * With `sums`, the values are the gradient of their codes, and gradient.py says what the terms are. */
void place_gradient(int64_t threads, const float *values, int64_t pixels, int64_t channels, const float *sums,
                    const float *terms, double low, double high, const float *gain, int64_t seed, int64_t pool,
                    const uint8_t *winners, const int64_t *places, uint8_t *codes) {
#pragma omp parallel for num_threads(threads)
  for (int64_t pixel = 0; pixel < pixels; pixel++)
    for (int64_t channel = 0; channel < channels; channel += LANES) {
      int64_t at = pixel * channels + channel;
      floats value = *(const floats *)(values + at);
      if (sums) {
        const floats *term = (const floats *)(terms + channel), sum = *(const floats *)(sums + at);
        const int64_t next = channels / LANES;
        floats slope = term[0], offset = term[next], by_variance = term[2 * next], by_mean = term[3 * next];
        floats activation = slope * sum + offset;
        ints passes = (activation > (float)low) & (activation < (float)high);
        value = slope * (floats)((ints)value & passes) + by_variance * sum + by_mean;
      }
      floats level = value * *(const floats *)(gain + channel) + GRADIENT_ZERO;
      ints whole = __builtin_convertvector(level + noise(seed + at), ints);
      /* Rounding can carry the peak past a byte. */
      bytes code = narrowed(whole + (whole > UINT8_MAX));
      bytes winner = pool > 1 ? *(const bytes *)(winners + at) : (bytes){0};
      for (uint8_t place = 0; place < pool; place++) {
        bytes won = (bytes)(winner == place);
        *(bytes *)(codes + places[pixel * pool + place] + channel) = (won & code) | (~won & GRADIENT_ZERO);
      }
    }
}
