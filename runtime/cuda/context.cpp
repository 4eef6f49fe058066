#include "runtime/cuda/context.h"

#include <array>
#include <atomic>
#include <map>
#include <mutex>

#include "runtime/cuda/driver.h"
#include "runtime/support/fail.h"

namespace weft {
namespace cuda {
namespace {

constexpr int unsettled = -1;

std::atomic<bool> follows_caller = false;
std::atomic<int> library_device = unsettled;

struct Identified {
  Context context = nullptr;
  unsigned long long id = 0;
};

/// The context of this thread's outermost ContextScope.
thread_local Identified entered;

/// The primary context that this thread retained last.
thread_local int retained_ordinal = 0;
thread_local Context retained = nullptr;

Context callers_context() {
  Context current = nullptr;
  driver().context_get_current(&current);
  return current;
}

/// Pairs a context with its id. Returns nothing if the context is null, or has been destroyed or reset.
std::optional<Identified> identify(Context context) {
  if (context == nullptr) return {};
  Identified identified{context};
  const Result result = driver().context_get_id.unchecked(context, &identified.id);
  if (result == invalid_context || result == context_is_destroyed) return {};
  check(result, "cuCtxGetId");
  return identified;
}

/// A reset leaves the primary context inactive until it is retained again.
Identified primary_context(int ordinal) {
  if (const auto alive = identify(ordinal == retained_ordinal ? retained : nullptr)) return *alive;
  int device = 0;
  Identified primary;
  check_start(driver().device_get.unchecked(&device, ordinal), "cuDeviceGet");
  check_start(driver().primary_context_retain.unchecked(&primary.context, device), "cuDevicePrimaryCtxRetain");
  driver().context_get_id(primary.context, &primary.id);
  retained_ordinal = ordinal;
  retained = primary.context;
  return primary;
}

Identified library_context() {
  if (int expected = unsettled; library_device == unsettled)
    library_device.compare_exchange_strong(expected, current_device());
  return primary_context(library_device);
}

Identified bundle_context(Context callers, std::optional<int> device) {
  const std::optional<Identified> alive = identify(callers);
  if (!alive) return primary_context(device.value_or(retained_ordinal));
  if (device && current_device() != *device) {
    fail("the tensors are on GPU {}, but the current CUDA context is on GPU {}", *device, current_device());
  }
  return *alive;
}

DeviceFacts query_device(int device) {
  const auto attribute = [&](Attribute which) {
    int value = 0;
    driver().device_get_attribute(&value, which, device);
    return value;
  };
  std::array<char, 256> name{};
  driver().device_get_name(name.data(), name.size() - 1, device);
  std::size_t memory = 0;
  driver().device_total_memory(&memory, device);
  return {{.name = name.data(),
           .compute_capability = 10 * attribute(Attribute::capability_major) + attribute(Attribute::capability_minor),
           .multiprocessors = attribute(Attribute::multiprocessors)},
          static_cast<std::uint32_t>(attribute(Attribute::block_shared_bytes)),
          (std::int64_t{attribute(Attribute::pci_domain)} << 16) + (attribute(Attribute::pci_bus) << 8) +
              attribute(Attribute::pci_device),
          memory};
}

}  // namespace

ContextScope::ContextScope(std::optional<int> device) {
  if (entered.context != nullptr) return;
  const Context callers = callers_context();
  const Identified own = follows_caller ? bundle_context(callers, device) : library_context();
  has_pushed_ = own.context != callers;
  if (has_pushed_) driver().context_push(own.context);
  is_outermost_ = true;
  entered = own;
}

ContextScope::~ContextScope() {
  if (is_outermost_) entered = {};
  Context popped = nullptr;
  if (has_pushed_) clean_up([&](const Driver& api) { api.context_pop(&popped); });
}

void keep_to_device(int ordinal) { library_device = ordinal; }

void follow_callers_context() { follows_caller = true; }

Context current_context() {
  const ContextScope scope;
  return entered.context;
}

std::uint64_t context_id() {
  const ContextScope scope;
  return entered.id;
}

int current_device() {
  if (const int settled = library_device; settled != unsettled) return settled;
  int device = 0;
  // Asking for the device of no context would be an error in compute-sanitizer's report.
  Context current = nullptr;
  if (driver().context_get_current.unchecked(&current) != success || current == nullptr) return 0;
  return driver().context_get_device.unchecked(&device) == success ? device : 0;
}

const DeviceFacts& device_facts() {
  static std::mutex mutex;
  static auto& known = *new std::map<int, DeviceFacts>;  // Never destroyed, for calls at exit.
  const int device = current_device();
  const std::lock_guard lock(mutex);
  const auto found = known.find(device);
  return found != known.end() ? found->second : known.emplace(device, query_device(device)).first->second;
}

}  // namespace cuda

void use_gpu(int ordinal) {
  int settled = cuda::unsettled;
  if (cuda::library_device.compare_exchange_strong(settled, ordinal) || settled == ordinal) return;
  throw Error(Error::bad_tensor,
              fmt::format("Weft uses GPU {} in this process, and so cannot use GPU {}", settled, ordinal),
              "give each GPU a process of its own");
}

const GpuInfo& gpu_info() { return cuda::device_facts().info; }

}  // namespace weft
