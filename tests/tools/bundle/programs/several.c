/* Calls a pipeline's bundle and a graph's, through both entries. */

#define _POSIX_C_SOURCE 200809L

#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "dense/dense.h"
#include "expect.h"
#include "scaled/scaled.h"

static DLTensor tensor(float* data, int rank, int64_t* shape) {
  const DLTensor made = {data, {kDLCPU, 0}, rank, {kDLFloat, 32, 1}, shape, NULL, 0};
  return made;
}

static halide_buffer_t buffer(float* data, int rank, halide_dimension_t* dimensions) {
  const halide_buffer_t made = {0, NULL, (uint8_t*)data, 0, {halide_type_float, 32, 1}, rank, dimensions, NULL};
  return made;
}

static void multiply(int m, int n, int k) {
  float *a = seeded(m * k), *b = seeded(k * n), *first = seeded(m * n), *second = seeded(m * n);
  int64_t shapes[3][2] = {{m, k}, {k, n}, {m, n}};
  DLTensor left = tensor(a, 2, shapes[0]), right = tensor(b, 2, shapes[1]), out = tensor(first, 2, shapes[2]);
  EXPECT(dense_dlpack(&left, &right, &out, NULL) == 0);

  halide_dimension_t of_a[] = {{0, k, 1, 0}, {0, m, k, 0}, {0, 1, m * k, 0}}, of_b[] = {{0, n, 1, 0}, {0, k, n, 0}};
  halide_dimension_t of_output[] = {{0, n, 1, 0}, {0, m, n, 0}, {0, 1, m * n, 0}};
  halide_buffer_t buffers[] = {buffer(a, 3, of_a), buffer(b, 2, of_b), buffer(second, 3, of_output)};
  EXPECT(dense(&buffers[0], &buffers[1], &buffers[2]) == 0);
  for (int i = 0; i < m * n; ++i) {
    const float sum = product_at(a, b, i / n, i % n, n, k);
    EXPECT(first[i] == (sum < 0 ? 0 : sum) && second[i] == first[i]);
  }

  /* A bounds query, of an input with no memory. */
  buffers[1].host = NULL;
  of_b[1].extent = 0;
  EXPECT(dense(&buffers[0], &buffers[1], &buffers[2]) == 0 && of_b[1].extent == k);
}

static void make_mistakes(void) {
  float* data = seeded(64);
  int64_t square[] = {4, 4}, wide[] = {3, 4}, sparse[] = {8, 2};
  const DLTensor good = tensor(data, 2, square), out = tensor(data + 32, 2, square);
  DLTensor bad = tensor(data, 2, wide);
#define REFUSED(text) EXPECT(dense_dlpack(&good, &bad, &out, NULL) == 2 && strstr(dense_error(), text))
  REFUSED("b is f32[3, 4], but its axis 0 must be 4");
  bad = good, bad.dtype.bits = 64;
  REFUSED("its type must be f32");
  bad = good, bad.dtype.lanes = 4;
  REFUSED("a type that Weft lacks");
  bad = good, bad.strides = sparse;
  REFUSED("the stride of its axis 1 is 2 and must be 1");
  bad = good, bad.byte_offset = 1;
  REFUSED("a multiple of 4 bytes");
  bad = good, bad.device.device_type = kDLCUDA;
  REFUSED("must be on the CPU");
  bad = good, bad.data = NULL;
  REFUSED("no elements");
  bad = good, bad.ndim = -1;
  REFUSED("the rank -1");
  EXPECT(dense_dlpack(&good, NULL, &out, NULL) == 2 && strcmp(dense_error(), "b is null") == 0);
  EXPECT(*scaled_error() == '\0');
}

/* The graph multiplies rows of three by the constants 1, 2 and 3, and gives their sums too. */
static void scale(int rows) {
  float *x = seeded(3 * rows), *y = seeded(3 * rows), *sums = seeded(rows);
  int64_t shape[] = {rows, 3};
  const DLTensor in = tensor(x, 2, shape), out = tensor(y, 2, shape), totals = tensor(sums, 1, shape);
  EXPECT(scaled_dlpack(&in, &out, &totals, NULL) == 0);
  for (int i = 0; i < 3 * rows; ++i) EXPECT(y[i] == x[i] * (float)(i % 3 + 1));

  halide_dimension_t matrix[] = {{0, 3, 1, 0}, {0, rows, 3, 0}}, column[] = {{0, rows, 1, 0}};
  halide_buffer_t buffers[] = {buffer(x, 2, matrix), buffer(y, 2, matrix), buffer(seeded(rows), 1, column)};
  void* arguments[] = {&buffers[0], &buffers[1], &buffers[2]};
  EXPECT(scaled_argv(arguments) == 0);
  for (int i = 0; i < rows; ++i) {
    EXPECT(sums[i] == y[3 * i] + y[3 * i + 1] + y[3 * i + 2] && ((float*)buffers[2].host)[i] == sums[i]);
  }
  EXPECT(scaled_dlpack(&in, &out, &out, NULL) == 2 && strstr(scaled_error(), "its rank must be 1"));
  EXPECT(scaled_dlpack(&in, &in, &totals, NULL) == 2 && strstr(scaled_error(), "y is written, and overlaps"));
  EXPECT(scaled_wait(NULL) == 0);
}

static void fork_with_threads(void) {
  int status = -1;
  EXPECT(dense_set_threads(8) == 0);
  multiply(600, 600, 8);
  const pid_t child = fork();
  multiply(600, 600, 8);
  if (child == 0) exit(0);
  EXPECT(waitpid(child, &status, 0) == child && status == 0);
}

#ifdef STATIC
static int errors = 0;

static void count_error(void* context, const char* message) { errors += !context && strstr(message, "null") != NULL; }
#endif

int main(void) {
  EXPECT(dense_set_threads(3) == 0 && dense_set_threads(-1) == 2);
  multiply(1, 1, 1);
  multiply(3, 5, 2);
  EXPECT(dense_release_memory() == 0);
  multiply(67, 129, 33);
  make_mistakes();
  fork_with_threads();
  scale(1);
  scale(1001);
  EXPECT(dense_metadata()->num_arguments == 3 && strcmp(dense_metadata()->arguments[1].name, "b") == 0);
  EXPECT(scaled_metadata()->arguments[2].kind == halide_argument_kind_output_buffer);
#ifdef STATIC
  halide_set_error_handler(count_error);
  EXPECT(dense(NULL, NULL, NULL) == halide_error_code_buffer_argument_is_null && errors == 1);
#endif
  puts(dense_target());
  return 0;
}
