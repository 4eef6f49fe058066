/* What the C programs share. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#define EXPECT(condition)                                     \
  do {                                                        \
    if (!(condition)) {                                       \
      fprintf(stderr, "line %d: %s\n", __LINE__, #condition); \
      exit(1);                                                \
    }                                                         \
  } while (0)

/* Seeded multiples of 1/4 from -2 to 2, whose short sums of products are exact. */
static float* seeded(int count) {
  static unsigned state = 1;
  float* values = malloc(count * sizeof(float));
  for (int i = 0; i < count; ++i) {
    state = state * 1664525 + 1013904223;
    values[i] = (float)((int)(state >> 16) % 17 - 8) / 4;
  }
  return values;
}

static float product_at(const float* a, const float* b, int row, int column, int n, int k) {
  float sum = 0;
  for (int i = 0; i < k; ++i) sum += a[row * k + i] * b[i * n + column];
  return sum;
}
