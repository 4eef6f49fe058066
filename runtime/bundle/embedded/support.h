#pragma once

#include <HalideRuntime.h>

#include <cstddef>

/// The interface between a bundle's generated C source, which defines its public functions, and the bundle's private
/// copy of the runtime. Linking makes every name here local to the bundle.
extern "C" {

// NOLINTBEGIN(readability-identifier-naming): these are C.

/// A compiled kernel's two variants.
struct weft_bundle_kernel {
  const char* entry;  ///< The `entry` of the kernel's manifest. A null entry ends the array.
  int (*fast)(void**);
  int (*guarded)(void**);
  const halide_filter_metadata_t* (*metadata)();
};

extern const weft_bundle_kernel weft_bundle_kernels[];
extern const char weft_bundle_manifest[];
/// For a graph, one serialised program for each target, each ending in a zero byte. It is empty for a pipeline.
extern const char weft_bundle_programs[];
extern const std::byte weft_bundle_constants[];

/// `arguments` holds one pointer for each argument: to a scalar's value, a halide_buffer_t or a DLTensor.
int weft_bundle_call_halide(void** arguments);
int weft_bundle_call_dlpack(void** arguments, void* stream);
int weft_bundle_wait(void* stream);

const halide_filter_metadata_t* weft_bundle_metadata();
const char* weft_bundle_error();
const char* weft_bundle_target();
int weft_bundle_set_threads(int threads);
int weft_bundle_release_memory();

// NOLINTEND(readability-identifier-naming)
}
