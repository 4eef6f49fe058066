#include "tests/emulator/devices.h"

#include <atomic>
#include <cstdio>
#include <map>
#include <mutex>

#include "runtime/cuda/driver.h"

namespace weft::emulator {
namespace {

std::atomic<bool> has_started = false;
std::mutex mutex;
std::map<int, Context> primary_contexts;
unsigned long long last_id = 0;
thread_local std::vector<Context*> stack;

Context* current() { return stack.empty() ? nullptr : stack.back(); }

int state_of(const Context* context) {
  if (context == nullptr) return invalid_context;
  return context->id == 0 ? context_is_destroyed : 0;
}

}  // namespace

const Context* live_context() { return state_of(current()) == 0 ? current() : nullptr; }

unsigned shared_bytes_of(int capability) {
  static const std::map<int, unsigned> kibibytes = {{80, 163}, {86, 99}, {89, 99}, {90, 227}, {100, 227}, {120, 99}};
  return 1024 * kibibytes.at(capability);
}

// NOLINTBEGIN(readability-identifier-naming,readability-named-parameter,misc-use-internal-linkage)
extern "C" {

Setup* emulator_setup() {
  static Setup setup;
  return &setup;
}

int cuInit(unsigned) { return answer(&has_started, true); }
int cuDriverGetVersion(int* version) { return answer(version, emulator_setup()->driver_version); }
int cuDeviceGetCount(int* count) {
  return has_started ? answer(count, emulator_setup()->capabilities.size()) : not_initialized;
}
int cuDeviceGet(int* device, int ordinal) {
  return ordinal < std::ssize(emulator_setup()->capabilities) ? answer(device, ordinal) : invalid_value;
}
int cuDeviceGetName(char* name, int size, int device) {
  return std::snprintf(name, size, "an emulated sm_%d", Context{device}.capability()) < 0 ? invalid_value : 0;
}
int cuDeviceTotalMem_v2(std::size_t* bytes, int /*device*/) { return answer(bytes, std::size_t{8} << 30); }
int cuDeviceGetAttribute(int* value, cuda::Attribute which, int device) {
  const int capability = Context{device}.capability();
  switch (which) {
    case cuda::Attribute::multiprocessors: return answer(value, multiprocessors);
    case cuda::Attribute::capability_major: return answer(value, capability / 10);
    case cuda::Attribute::capability_minor: return answer(value, capability % 10);
    case cuda::Attribute::block_shared_bytes: return answer(value, shared_bytes_of(capability));
    case cuda::Attribute::pci_bus: return answer(value, device);
    case cuda::Attribute::pci_device:
    case cuda::Attribute::pci_domain: return answer(value, 0);
  }
  return invalid_value;
}

int cuDevicePrimaryCtxRetain(Context** context, int device) {
  const std::lock_guard lock(mutex);
  Context& primary = primary_contexts[device];
  if (primary.id == 0) primary = {device, ++last_id};
  return answer(context, &primary);
}

/// The handle stays the same, and all that the context held is gone.
int cuDevicePrimaryCtxReset_v2(int device) {
  const std::lock_guard lock(mutex);
  return answer(&primary_contexts[device].id, 0);
}

int cuCtxGetCurrent(Context** context) { return answer(context, current()); }
int cuCtxPushCurrent_v2(Context* context) {
  if (context == nullptr) return invalid_context;
  stack.push_back(context);
  return 0;
}
int cuCtxPopCurrent_v2(Context** context) {
  if (stack.empty()) return invalid_context;
  *context = stack.back();
  stack.pop_back();
  return 0;
}
int cuCtxGetDevice(int* device) { return current() != nullptr ? answer(device, current()->device) : invalid_context; }
int cuCtxGetId(const Context* context, unsigned long long* id) {
  if (context == nullptr) context = current();
  return state_of(context) != 0 ? state_of(context) : answer(id, context->id);
}
int cuCtxSynchronize() { return state_of(current()); }

// Halide's runtime starts only if it finds these, and never calls them under Weft.
int cuCtxCreate_v2() { return not_supported; }
int cuCtxDestroy_v2() { return not_supported; }
int cuCtxGetApiVersion() { return not_supported; }
int cuProfilerStop() { return not_supported; }
int cuPointerGetAttribute() { return not_supported; }

}  // extern "C"
// NOLINTEND(readability-identifier-naming,readability-named-parameter,misc-use-internal-linkage)

}  // namespace weft::emulator
