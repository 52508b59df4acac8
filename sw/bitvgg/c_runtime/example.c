/* Runs a test pattern through the model, and compares the outputs with the golden model's. */
#include <stdio.h>

#include "example_board.h"
#include "model.h"

static int fail(const bitvgg_network *network, bitvgg_status status) {
  char message[BITVGG_MESSAGE_BYTES];
  printf("%s\n", bitvgg_describe(network, status, message, sizeof message));
  return 1;
}

/* Only a classifier's output 0 is an answer by itself. */
static void print_answer(const model_output0 scores) {
#if MODEL_PICKS_ONE_CLASS
  uint32_t best = 0;
  for (uint32_t index = 1; index < MODEL_CLASSES; ++index)
    if (scores[index] > scores[best]) best = index;
  printf("class: %s\n", model_class_names[best]);
#elif MODEL_PICKS_LABELS
  uint32_t found = 0;
  printf("labels: ");
  for (uint32_t index = 0; index < MODEL_CLASSES; ++index)
    if (scores[index] > MODEL_EVEN_ODDS) printf("%s%s", found++ ? ", " : "", model_class_names[index]);
  printf("%s\n", found ? "" : "none");
#else
  (void)scores;
#endif
}

int main(void) {
  static int32_t values[(MODEL_LARGEST_OUTPUT_BYTES + 3) / 4];
  bitvgg_executable executable;
  bitvgg_platform platform;
  bitvgg_memory memory;
  bitvgg_network network;

  bitvgg_status status = bitvgg_parse(&executable, model_executable, MODEL_EXECUTABLE_BYTES);
  if (status != BITVGG_OK) return fail(NULL, status);
  printf("%s, for the %s engine: the executable is sound\n", MODEL_SOURCE, MODEL_ENGINE);
  if (!board_open(&platform, &memory, MODEL_MEMORY_BYTES(1))) {
    printf("Nothing was run: this build has no engine. See example_board.c.\n");
    return 2;
  }
  status = bitvgg_load(&network, &platform, &executable, BITVGG_OUTPUTS, memory, 1);
  if (status != BITVGG_OK) return fail(&network, status);

  uint8_t *image = bitvgg_input(&network, 0);
  for (uint32_t place = 0; place < MODEL_INPUT_BYTES; ++place) image[place] = MODEL_PATTERN(place);
  status = bitvgg_run(&network, 0, 1);
  if (status != BITVGG_OK) return fail(&network, status);

  uint32_t crc = 0;
  for (uint32_t output = 0; output < MODEL_OUTPUTS; ++output) {
    const bitvgg_shape shape = bitvgg_result_shape(&executable, BITVGG_OUTPUTS, output);
    status = bitvgg_read(&network, 0, output, values, shape.bytes);
    if (status != BITVGG_OK) return fail(&network, status);
    crc = bitvgg_crc32(crc, values, shape.bytes);
    if (output == 0) print_answer((const void *)values);
  }
  const bool passed = crc == MODEL_PATTERN_CRC;
  printf("%s: the outputs %s the golden model's, in %lu cycles\n", passed ? "PASS" : "FAIL",
         passed ? "have the checksum of" : "differ from", (unsigned long)network.cycles);
  return passed ? 0 : 1;
}
