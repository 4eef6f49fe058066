/* Calls bundles in CUDA contexts and streams of its own. With no driver, it expects to be told so. */

#include <dlfcn.h>
#include <string.h>

#include "dense/dense.h"
#include "expect.h"
#include "look/look.h"
#include "scaled/scaled.h"

enum { m = 70, n = 3, k = 33 };

static void* driver;

/* Every argument of these calls travels in a 64-bit register. */
#define CU(name, ...) EXPECT(((int (*)())dlsym(driver, #name))(__VA_ARGS__) == 0)

static DLTensor on_gpu(const void* values, int rank, int64_t* shape) {
  const size_t bytes = sizeof(float) * shape[0] * (rank == 2 ? shape[1] : 1);
  DLTensor made = {NULL, {kDLCUDA, 0}, rank, {kDLFloat, 32, 1}, shape, NULL, 0};
  CU(cuMemAlloc_v2, &made.data, bytes);
  if (values) CU(cuMemcpyHtoD_v2, made.data, values, bytes);
  return made;
}

static void run_in_new_context(void) {
  void *context, *current, *stream, *graph, *executable;
  CU(cuCtxCreate_v2, &context, 0, 0);
  CU(cuStreamCreate, &stream, 1);
  int64_t shapes[3][2] = {{m, k}, {k, n}, {m, n}};
  float *a = seeded(m * k), *b = seeded(k * n), sums[m];
  DLTensor left = on_gpu(a, 2, shapes[0]), right = on_gpu(b, 2, shapes[1]), product = on_gpu(NULL, 2, shapes[2]);
  const DLTensor weighted = on_gpu(NULL, 2, shapes[2]), totals = on_gpu(NULL, 1, shapes[2]);
  for (int is_captured = 0; is_captured < 2; ++is_captured) {
    if (is_captured) CU(cuStreamBeginCapture_v2, stream, 0);
    EXPECT(dense_dlpack(&left, &right, &product, stream) == 0);
    EXPECT(scaled_dlpack(&product, &weighted, &totals, stream) == 0);
    if (!is_captured) EXPECT(scaled_wait(stream) == 0);
  }
  CU(cuStreamEndCapture, stream, &graph);
  CU(cuGraphInstantiateWithFlags, &executable, graph, 0L);
  a = seeded(m * k);
  CU(cuMemcpyHtoD_v2, left.data, a, sizeof(float) * m * k);
  CU(cuCtxSynchronize, 0);
  CU(cuGraphLaunch, executable, stream);
  CU(cuStreamSynchronize, stream);
  CU(cuMemcpyDtoH_v2, sums, totals.data, sizeof sums);
  for (int row = 0; row < m; ++row) {
    float sum = 0;
    for (int column = 0; column < n; ++column) sum += product_at(a, b, row, column, n, k) * (float)(column + 1);
    EXPECT(sums[row] == sum);
  }
  CU(cuCtxGetCurrent, &current);
  EXPECT(current == context);
  left.device.device_id = right.device.device_id = product.device.device_id = 5;
  EXPECT(dense_dlpack(&left, &right, &product, stream) == 2 && strstr(dense_error(), "on GPU 5"));
}

/* An index that is out of range is reported by the next wait, once, and leaves later calls unharmed. */
static void look_up_out_of_range(void) {
  void *context, *stream;
  CU(cuCtxCreate_v2, &context, 0, 0);
  CU(cuStreamCreate, &stream, 1);
  int64_t rows = 5, count = 3;
  const int32_t outside[] = {0, 5, 1}, inside[] = {4, -5, 2};
  const float values[] = {10, 11, 12, 13, 14};
  float found[3];
  const DLTensor table = on_gpu(values, 1, &rows), y = on_gpu(NULL, 1, &count);
  DLTensor wrong = on_gpu(outside, 1, &count), right = on_gpu(inside, 1, &count);
  wrong.dtype.code = right.dtype.code = kDLInt;
  CU(cuCtxSynchronize, 0);
  EXPECT(look_dlpack(&table, &wrong, &y, stream) == 0);
  EXPECT(look_wait(stream) == 2 && strstr(look_error(), "node y (gather): the index 5 is outside axis 0 of f32[5]"));
  EXPECT(look_wait(stream) == 0);
  EXPECT(look_dlpack(&table, &right, &y, stream) == 0 && look_wait(stream) == 0);
  CU(cuMemcpyDtoH_v2, found, y.data, sizeof found);
  EXPECT(found[0] == 14 && found[1] == 10 && found[2] == 12);
}

/* Halide's entry takes buffers on the host, and leaves its output on the GPU. */
static void run_from_host(void) {
  float *a = seeded(m * k), *b = seeded(k * n), output[m * n];
  halide_dimension_t of_a[] = {{0, k, 1, 0}, {0, m, k, 0}, {0, 1, m * k, 0}}, of_b[] = {{0, n, 1, 0}, {0, k, n, 0}};
  halide_dimension_t of_output[] = {{0, n, 1, 0}, {0, m, n, 0}, {0, 1, m * n, 0}};
  const struct halide_type_t type = {halide_type_float, 32, 1};
  halide_buffer_t left = {0, NULL, (uint8_t*)a, halide_buffer_flag_host_dirty, type, 3, of_a, NULL};
  halide_buffer_t right = {0, NULL, (uint8_t*)b, halide_buffer_flag_host_dirty, type, 2, of_b, NULL};
  halide_buffer_t product = {0, NULL, (uint8_t*)output, 0, type, 3, of_output, NULL};
  EXPECT(dense(&left, &right, &product) == 0 && halide_copy_to_host(NULL, &product) == 0);
  for (int i = 0; i < m * n; ++i) EXPECT(output[i] == product_at(a, b, i / n, i % n, n, k));
  EXPECT(halide_device_free(NULL, &product) == 0);
}

int main(int count, char** arguments) {
  if (count > 1 && strcmp(arguments[1], "no_gpu") == 0) {
    int64_t shape[] = {1, 1};
    const DLTensor one = {shape, {kDLCUDA, 0}, 2, {kDLFloat, 32, 1}, shape, NULL, 0};
    EXPECT(dense_dlpack(&one, &one, &one, NULL) == 3 && strstr(dense_error(), "no CUDA GPU"));
    return 0;
  }
  driver = dlopen("libcuda.so.1", RTLD_NOW);
  run_from_host();
  void* current = &current;
  CU(cuCtxGetCurrent, &current);
  EXPECT(current == NULL);
  CU(cuDevicePrimaryCtxReset_v2, 0);
  run_from_host();
  run_in_new_context();
  run_in_new_context();
  look_up_out_of_range();
  return 0;
}
