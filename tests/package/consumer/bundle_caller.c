// Prints the ramp of the first squares, by a bundle.

#include <stdio.h>

#include "ramp.h"

enum { size = 11 };

int main(void) {
  float squares[size], results[size];
  for (int x = 0; x < size; ++x) squares[x] = (float)(x * x);
  halide_dimension_t dimension = {.extent = size, .stride = 1};
  halide_buffer_t input = {
      .host = (uint8_t*)squares, .type = {halide_type_float, 32, 1}, .dimensions = 1, .dim = &dimension};
  halide_buffer_t output = input;
  output.host = (uint8_t*)results;
  if (ramp(&input, &output) != 0) return 1;
  for (int x = 0; x < size; ++x) printf("%g ", results[x]);
}
