/* Batch normalisation and the quantizer, in two passes forward and one back. gradient.c does the rest.
 *
 * A channel's level is slope * sum + offset, plus any shortcut's value.
 * Totals are kept for each image, so their order is fixed. */

#include <math.h>
#include <stdint.h>

static inline int passes(float level, float low, float high) { return (level > low) & (level < high); }
static inline float lesser(float one, float other) { return one < other ? one : other; }
static inline float greater(float one, float other) { return one > other ? one : other; }

/* totals[image] = each channel's sum, then its sum of squares. */
void sum_moments(int64_t threads, const float *restrict sums, int64_t images, int64_t pixels, int64_t channels,
                 double *restrict totals) {
#pragma omp parallel for num_threads(threads)
  for (int64_t image = 0; image < images; image++) {
    double *restrict first = totals + 2 * image * channels, *restrict second = first + channels;
    for (int64_t pixel = image * pixels; pixel < (image + 1) * pixels; pixel++)
#pragma omp simd
      for (int64_t channel = 0; channel < channels; channel++) {
        double sum = sums[pixel * channels + channel];
        first[channel] += sum;
        second[channel] += sum * sum;
      }
  }
}

void quantize(int64_t threads, const float *restrict sums, int64_t images, int64_t pixels, int64_t channels,
              const float *restrict slope, const float *restrict offset, const float *restrict shortcut,
              double top_code, float *restrict codes) {
  const float top = top_code;
#pragma omp parallel for num_threads(threads)
  for (int64_t pixel = 0; pixel < images * pixels; pixel++)
#pragma omp simd
    for (int64_t channel = 0; channel < channels; channel++) {
      int64_t at = pixel * channels + channel;
      float level = floorf(slope[channel] * sums[at] + offset[channel] + (shortcut ? shortcut[at] : 0));
      codes[at] = level < 0 ? 0 : level > top ? top : level;
    }
}

/* With a shortcut, what passes is stored: it is the shortcut's gradient too. */
void pass_gradient(int64_t threads, const float *restrict sums, int64_t images, int64_t pixels, int64_t channels,
                   const float *restrict slope, const float *restrict offset, const float *restrict shortcut,
                   double low, double high, const float *restrict gradient, float *restrict passed) {
#pragma omp parallel for num_threads(threads)
  for (int64_t pixel = 0; pixel < images * pixels; pixel++)
#pragma omp simd
    for (int64_t channel = 0; channel < channels; channel++) {
      int64_t at = pixel * channels + channel;
      passed[at] = gradient[at] * passes(slope[channel] * sums[at] + offset[channel] + shortcut[at], low, high);
    }
}

/* totals[image] = for each channel, of the gradients that pass: their sum, that of those times their levels' sums,
 * and their largest size. Then the lowest and the highest of the sums. */
void gradient_moments(int64_t threads, const float *restrict sums, int64_t images, int64_t pixels,
                      int64_t channels, const float *restrict slope, const float *restrict offset, double low,
                      double high, const float *restrict gradient, float *restrict totals) {
#pragma omp parallel for num_threads(threads)
  for (int64_t image = 0; image < images; image++) {
    float *restrict first = totals + 5 * image * channels, *restrict second = first + channels;
    float *restrict peak = second + channels, *restrict lowest = peak + channels, *restrict highest = lowest + channels;
    for (int64_t channel = 0; channel < channels; channel++) lowest[channel] = INFINITY, highest[channel] = -INFINITY;
    for (int64_t pixel = image * pixels; pixel < (image + 1) * pixels; pixel++)
#pragma omp simd
      for (int64_t channel = 0; channel < channels; channel++) {
        float sum = sums[pixel * channels + channel];
        float passed = gradient[pixel * channels + channel] * passes(slope[channel] * sum + offset[channel], low, high);
        first[channel] += passed;
        second[channel] += passed * sum;
        peak[channel] = greater(peak[channel], fabsf(passed));
        lowest[channel] = lesser(lowest[channel], sum);
        highest[channel] = greater(highest[channel], sum);
      }
  }
}
