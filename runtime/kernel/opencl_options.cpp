#include <HalideRuntimeOpenCL.h>

/// Replaces a weak function of Halide's runtime. Without this option, OpenCL may round an f32 division or square root
/// differently from a CPU.
extern "C" const char* halide_opencl_get_build_options(void* /*user_context*/) {
  return "-cl-fp32-correctly-rounded-divide-sqrt";
}
