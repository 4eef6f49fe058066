// The part of CUDA's driver that a pipeline of tensor-core kernels calls. Work is done when it is queued.

#include "runtime/cuda/driver.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <bit>
#include <cstring>
#include <mutex>

#include "tests/emulator/threads.h"

namespace weft::emulator {
namespace {

/// Few, so that a persistent block takes several tiles of a small product.
constexpr int multiprocessors = 4;
constexpr int invalid_value = 1;
constexpr std::size_t page = 4096;

std::mutex mutex;
std::map<const std::byte*, std::size_t, std::greater<>> allocations;

std::size_t whole_pages(std::size_t bytes) { return (bytes + page - 1) / page * page; }

unsigned cluster_of(const cuda::LaunchConfig& config) {
  for (unsigned i = 0; i < config.attribute_count; ++i) {
    if (config.attributes[i].id == cuda::LaunchAttribute::Id::cluster_size) return config.attributes[i].value[0];
  }
  return 1;
}

template <class T, class Value>
int answer(T* to, Value value) {
  *to = value;
  return 0;
}

}  // namespace

void check_global(const void* address, std::size_t bytes) {
  const auto* first = static_cast<const std::byte*>(address);
  const auto found = allocations.lower_bound(first);
  if (found == allocations.end() || first + bytes > found->first + found->second)
    fault("global memory is out of range");
}

// NOLINTBEGIN(readability-identifier-naming,readability-named-parameter,misc-use-internal-linkage)
extern "C" {

int cuInit(unsigned) { return 0; }
int cuDeviceGetCount(int* count) { return answer(count, 1); }
int cuDeviceGet(int* device, int) { return answer(device, 0); }
int cuDeviceGetName(char* name, int size, int) { return std::snprintf(name, size, "an emulated H100") < 0 ? 1 : 0; }
int cuDeviceGetAttribute(int* value, cuda::Attribute which, int) {
  using enum cuda::Attribute;
  return answer(value, which == multiprocessors ? emulator::multiprocessors : which == capability_major ? 9 : 0);
}
int cuDevicePrimaryCtxRetain(void** context, int) { return answer(context, &mutex); }
int cuCtxGetCurrent(void** context) { return answer(context, &mutex); }
int cuCtxGetDevice(int* device) { return answer(device, 0); }
int cuCtxGetId(void*, unsigned long long* id) { return answer(id, 1); }
int cuGetErrorName(int, const char** name) { return answer(name, "CUDA_ERROR_INVALID_VALUE"); }
int cuGetErrorString(int, const char** text) { return answer(text, "invalid argument"); }
int cuThreadExchangeStreamCaptureMode(int*) { return 0; }
int cuStreamGetCaptureInfo_v2(void*, int* status, void*, void*, void*, void*) { return answer(status, 0); }
int cuStreamGetId(void*, unsigned long long* id) { return answer(id, 1); }
int cuStreamSynchronize(void*) { return 0; }

/// Each allocation ends at a page that faults.
int cuMemAlloc_v2(void** address, std::size_t bytes) {
  const std::size_t size = whole_pages(bytes);
  auto* start =
      static_cast<std::byte*>(mmap(nullptr, size + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(start + size, page, PROT_NONE);
  const std::lock_guard lock(mutex);
  allocations[start + size - bytes] = bytes;
  return answer(address, start + size - bytes);
}

int cuMemFree_v2(std::byte* address) {
  const std::lock_guard lock(mutex);
  const std::size_t bytes = allocations.extract(address).mapped();
  return munmap(address + bytes - whole_pages(bytes), whole_pages(bytes) + page);
}

int cuMemcpyHtoD_v2(void* to, const void* from, std::size_t bytes) { return std::memcpy(to, from, bytes) ? 0 : 1; }
int cuMemcpyDtoH_v2(void* to, const void* from, std::size_t bytes) { return cuMemcpyHtoD_v2(to, from, bytes); }
int cuMemcpyDtoDAsync_v2(void* to, const void* from, std::size_t bytes, void*) {
  return cuMemcpyHtoD_v2(to, from, bytes);
}

/// The image is what the emulator's NVRTC makes: a length, and then a shared library.
int cuModuleLoadData(void** module, const char* image) {
  std::size_t size = 0;
  std::memcpy(&size, image, sizeof size);
  const int file = memfd_create("kernel", MFD_CLOEXEC);
  if (write(file, image + sizeof size, size) != static_cast<ssize_t>(size)) return invalid_value;
  *module = dlopen(("/proc/self/fd/" + std::to_string(file)).c_str(), RTLD_NOW);
  if (*module == nullptr) fault(dlerror());
  return 0;
}

int cuModuleGetFunction(void** function, void* module, const char*) {
  return answer(function, dlsym(module, "run_thread"));
}
int cuFuncSetAttribute(void*, int, int bytes) { return bytes <= 227 * 1024 ? 0 : invalid_value; }
int cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, void*, int, std::size_t) { return answer(blocks, 1); }
int cuOccupancyMaxActiveClusters(int* clusters, void*, const cuda::LaunchConfig* config) {
  return answer(clusters, std::max(1, multiprocessors / static_cast<int>(cluster_of(*config))));
}

int cuLaunchKernelEx(const cuda::LaunchConfig* config, void (*run_thread)(void**), void** arguments, void**) {
  const LaunchShape shape{config->blocks[0], config->threads[0], config->shared_bytes, cluster_of(*config)};
  if (shape.blocks == 0 || shape.blocks % shape.cluster != 0 || shape.threads > 1024) return invalid_value;
  const std::lock_guard lock(mutex);
  run_grid(shape, [&] { run_thread(arguments); });
  return 0;
}

int cuTensorMapEncodeTiled(TensorMap* map, int type, unsigned rank, std::byte* address, const std::uint64_t* extents,
                           const std::uint64_t* strides, const unsigned* box, const unsigned*, int, int swizzle, int,
                           int) {
  constexpr int u16 = 1, tf32 = 11;
  const unsigned bytes = type == u16 ? 2 : 4, width = swizzle == 0 ? 0 : 16U << swizzle;
  *map = {address,
          {extents[0], extents[1], extents[2], extents[3]},
          {bytes, strides[0], strides[1], strides[2]},
          {box[0], box[1]},
          bytes,
          width,
          type == tf32};
  const bool aligned =
      (std::bit_cast<std::uint64_t>(address) | strides[0] | strides[1] | strides[2] | box[0] * bytes) % 16 == 0;
  return rank == 4 && aligned && box[0] <= 256 && box[1] <= 256 && (width == 0 || box[0] * bytes == width)
             ? 0
             : invalid_value;
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming,readability-named-parameter,misc-use-internal-linkage)

}  // namespace weft::emulator
