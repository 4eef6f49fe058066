// Entry points written by hand in the form that Halide generates, so that the runtime is tested without the compiler.

#include <HalideRuntime.h>
#include <math.h>
#include <stdint.h>
#include <string.h>

static float* at(const struct halide_buffer_t* buffer, int x, int y, int c) {
  const struct halide_dimension_t* dim = buffer->dim;
  return (float*)buffer->host + (int64_t)x * dim[0].stride + (int64_t)y * dim[1].stride + (int64_t)c * dim[2].stride;
}

// (input, gain, output): output = gain * cbrt(input) + x + 100 y + 10000 c, in the output's own coordinates.
int mark_argv(void** args) {
  const struct halide_buffer_t* input = args[1];
  const float gain = *(const float*)args[2];
  const struct halide_buffer_t* output = args[3];
  const struct halide_dimension_t* dim = output->dim;
  for (int c = 0; c < dim[2].extent; ++c) {
    for (int y = 0; y < dim[1].extent; ++y) {
      for (int x = 0; x < dim[0].extent; ++x) {
        const int mark = (x + dim[0].min) + 100 * (y + dim[1].min) + 10000 * (c + dim[2].min);
        *at(output, x, y, c) = gain * cbrtf(*at(input, x, y, c)) + (float)mark;
      }
    }
  }
  return 0;
}

// The same for an output at least 8 wide.
int mark_wide_argv(void** args) {
  const struct halide_buffer_t* output = args[3];
  return output->dim[0].extent < 8 ? -7001 : mark_argv(args);
}

// (input, output): writes the min, extent and stride that each of the input's dimensions arrives with.
int inspect_argv(void** args) {
  const struct halide_buffer_t* input = args[1];
  int32_t* output = (int32_t*)((struct halide_buffer_t*)args[2])->host;
  for (int d = 0; d < input->dimensions; ++d) {
    *output++ = input->dim[d].min;
    *output++ = input->dim[d].extent;
    *output++ = input->dim[d].stride;
  }
  return 0;
}

// (output): writes how many times this copy of the library has run it.
int count_argv(void** args) {
  static int32_t calls = 0;
  *(int32_t*)((struct halide_buffer_t*)args[1])->host = ++calls;
  return 0;
}

static int fail_in_task(void* user_context, int index, uint8_t* closure) {
  return index == *closure ? halide_error_requirement_failed(user_context, "x < 5", "x is 7") : 0;
}

// (task): that task of a parallel loop fails.
int fail_in_worker_argv(void** args) { return halide_do_par_for(*(void**)args[0], fail_in_task, 0, 64, args[1]); }

// (bytes): fills a scratch buffer of that size.
int scratch_argv(void** args) {
  void* user_context = *(void**)args[0];
  const uint64_t bytes = *(const uint64_t*)args[1];
  void* scratch = halide_malloc(user_context, bytes);
  if (scratch == NULL) return halide_error_out_of_memory(user_context);
  memset(scratch, 1, bytes);
  halide_free(user_context, scratch);
  return 0;
}
