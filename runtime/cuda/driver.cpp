#include "runtime/cuda/driver.h"

#include <dlfcn.h>

#include <map>
#include <mutex>
#include <string>

#include "runtime/cuda/index_checks.h"
#include "runtime/support/fail.h"

namespace weft {
namespace cuda {
namespace {

[[noreturn]] void fail_no_gpu(const std::string& reason) { throw Error("no CUDA GPU: " + reason, Error::Kind::no_gpu); }

void* open_library() {
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) fail_no_gpu(fmt::format("NVIDIA's driver does not load ({})", dlerror()));
  return library;
}

std::string error_text(Result result) {
  const char* name = nullptr;
  const char* meaning = nullptr;
  unstarted_driver().get_error_name.unchecked(result, &name);
  unstarted_driver().get_error_string.unchecked(result, &meaning);
  return name != nullptr && meaning != nullptr ? fmt::format("{} ({})", name, meaning)
                                               : fmt::format("error {}", result);
}

const Driver& start_driver() {
  const Driver& api = unstarted_driver();
  check_start(api.init.unchecked(0), "cuInit");
  if (const int version = driver_version().value_or(0); version < 1000 * oldest_release) {
    fail_no_gpu(fmt::format("the driver is for CUDA {}.{}, and Weft needs one for CUDA {} or later", version / 1000,
                            version % 1000 / 10, oldest_release));
  }
  int devices = 0;
  check_start(api.device_get_count.unchecked(&devices), "cuDeviceGetCount");
  if (devices == 0) fail_no_gpu("the driver sees no device");
  return api;
}

}  // namespace

void check(Result result, const char* call) {
  if (result != success) fail("CUDA: {} failed with {}", call, error_text(result));
}

void check_start(Result result, const char* call) {
  if (result == stub_library) fail_no_gpu("libcuda.so.1 is the CUDA Toolkit's stub, not a driver");
  if (result != success) fail_no_gpu(fmt::format("{} failed with {}", call, error_text(result)));
}

void* find_symbol(const char* name) {
  static void* const library = open_library();
  return dlsym(library, name);
}

void fail_missing(const char* name) {
  fail_no_gpu(fmt::format("the driver lacks {}; Weft needs one for CUDA {} or later", name, oldest_release));
}

const Driver& unstarted_driver() {
  static const Driver api;
  return api;
}

const Driver& driver() {
  static const Driver& api = start_driver();
  return api;
}

std::optional<int> driver_version() {
  try {
    int version = 0;
    unstarted_driver().get_version(&version);
    return version;
  } catch (const Error&) {
    return {};
  }
}

KernelFunction own_function(const char* ptx, const char* name) {
  static std::mutex mutex;
  // Never destroyed, since a program may call a kernel while it exits.
  static auto& loaded = *new std::map<std::pair<std::uint64_t, const char*>, KernelFunction>;
  const std::lock_guard lock(mutex);
  KernelFunction& function = loaded[{context_id(), ptx}];
  if (function == nullptr) function = load_function(ptx, name);
  return function;
}

KernelFunction load_function(const void* image, const char* name) {
  const ContextScope scope;
  Module module = nullptr;
  driver().module_load(&module, image);
  KernelFunction function = nullptr;
  driver().module_get_function(&function, module, name);
  return function;
}

}  // namespace cuda

bool has_gpu() {
  static const bool found = [] {
    try {
      cuda::driver();
      return true;
    } catch (const Error&) {
      return false;
    }
  }();
  return found;
}

void synchronize(Stream stream) {
  cuda::driver().stream_synchronize(stream);
  cuda::report_index_faults(stream);
}

}  // namespace weft
