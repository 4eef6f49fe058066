/* All that a bundle of version 1 promises to `weft run`. Neither this file nor its manifest may change. */

#include <stdint.h>

typedef struct {
  float* data;
  int32_t device[2], rank;
  uint8_t code, bits;
  uint16_t lanes;
  int64_t *shape, *strides;
  uint64_t byte_offset;
} Tensor;

__asm__(".pushsection .rodata\nmanifest: .incbin \"manifest.json\"\n.zero 1\n.popsection");
extern const char manifest[] __attribute__((visibility("hidden")));

const char* times_manifest(void) { return manifest; }
const char* times_target(void) { return "x86-64-linux"; }
const char* times_error(void) { return "x is no vector of f32"; }
int times_set_threads(int threads) { return threads < 0; }

int times_dlpack_argv(void** arguments, void* stream) {
  const Tensor *x = arguments[0], *y = arguments[2];
  if (stream || x->device[0] != 1 || x->rank != 1 || x->code != 2 || x->bits != 32 || x->lanes != 1) return 2;
  for (int64_t i = 0; i < y->shape[0]; ++i) y->data[i] = x->data[i + 1] * *(float*)arguments[1];
  return 0;
}
