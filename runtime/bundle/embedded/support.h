#pragma once

#include <HalideRuntime.h>

#include <cstddef>

/// Between a bundle's generated C, which has its public functions, and its private copy of the runtime. Every name
/// here is made local to the bundle when it is linked.
extern "C" {

// NOLINTBEGIN(readability-identifier-naming): these are C.

/// A compiled kernel's two variants.
struct weft_bundle_kernel {
  const char* entry;  ///< As in its manifest. Null after the last.
  int (*fast)(void**);
  int (*guarded)(void**);
  const halide_filter_metadata_t* (*metadata)();
};

extern const weft_bundle_kernel weft_bundle_kernels[];
extern const char weft_bundle_manifest[];
/// For a graph, the plan for each target in turn, each ending in a zero. Otherwise empty.
extern const char weft_bundle_programs[];
extern const std::byte weft_bundle_constants[];

/// Each takes a pointer to each argument: to a scalar's value, or to a buffer or a tensor.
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
