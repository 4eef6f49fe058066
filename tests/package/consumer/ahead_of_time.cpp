// Prints the ramp of the first squares, after the error of a call whose output is its input.

#include <HalideBuffer.h>

#include <cstdio>

#include "ramp.h"

int main() {
  Halide::Runtime::Buffer<float> input(11), output(11);
  for (int x = 0; x < input.width(); ++x) input(x) = static_cast<float>(x * x);
  if (ramp(input, output) != 0) return 1;
  if (ramp(output, output) == 0) return 1;
  for (int x = 0; x < output.width(); ++x) std::printf("%g ", output(x));
}
