#include <HalideRuntimeOpenCL.h>

/// Replaces the weak function of Halide's runtime. Without this option, OpenCL may round a quotient or a square root
/// in f32 otherwise than a CPU does.
extern "C" const char* halide_opencl_get_build_options(void* /*user_context*/) {
  return "-cl-fp32-correctly-rounded-divide-sqrt";
}
