// The part of CUDA's driver that Weft calls for memory and kernels. Work is done when it is queued.

#include "runtime/cuda/driver.h"

#include <dlfcn.h>
#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <mutex>
#include <string_view>

#include "tests/emulator/devices.h"
#include "tests/emulator/threads.h"

namespace weft::emulator {
namespace {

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

/// A module, which stands for its kernels too.
struct Code {
  unsigned long long context = 0;
  void (*run_thread)(void**) = nullptr;  ///< Null for real device code.
  bool is_ptx = false;
  unsigned shared_bytes = 48 << 10;
};

int check_code(const Code* code) {
  if (live_context() == nullptr) return invalid_context;
  return code->context == live_context()->id ? 0 : invalid_handle;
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

int cuGetErrorName(int, const char** name) { return answer(name, "CUDA_ERROR_INVALID_VALUE"); }
int cuGetErrorString(int, const char** text) { return answer(text, "invalid argument"); }
int cuThreadExchangeStreamCaptureMode(int*) { return 0; }
int cuStreamGetCaptureInfo_v2(void*, int* status, void*, void*, void*, void*) { return answer(status, 0); }
int cuStreamGetId(void*, unsigned long long* id) { return answer(id, 1); }
int cuStreamSynchronize(void*) { return live_context() != nullptr ? 0 : invalid_context; }

/// Each allocation ends at a page that faults.
int cuMemAlloc_v2(void** address, std::size_t bytes) {
  if (live_context() == nullptr) return invalid_context;
  const std::size_t size = whole_pages(bytes);
  auto* start = static_cast<std::byte*>(
      mmap(nullptr, size + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  mprotect(start + size, page, PROT_NONE);
  const std::lock_guard lock(mutex);
  allocations[start + size - bytes] = bytes;
  return answer(address, start + size - bytes);
}

int cuMemHostAlloc(void** address, std::size_t bytes, unsigned) { return cuMemAlloc_v2(address, bytes); }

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

int cuMemcpyDtoD_v2(void* to, const void* from, std::size_t bytes) { return cuMemcpyHtoD_v2(to, from, bytes); }
int cuMemcpyHtoDAsync_v2(void* to, const void* from, std::size_t bytes, void*) {
  return cuMemcpyHtoD_v2(to, from, bytes);
}
int cuMemcpyDtoHAsync_v2(void* to, const void* from, std::size_t bytes, void*) {
  return cuMemcpyHtoD_v2(to, from, bytes);
}
int cuMemcpy3D_v2() { return not_supported; }

/// The image is a cubin, PTX, or what the emulator's NVRTC makes: a length, and then a shared library.
int cuModuleLoadData(Code** module, const char* image) {
  if (live_context() == nullptr) return invalid_context;
  static auto& modules = *new std::deque<Code>;
  const std::lock_guard lock(mutex);
  Code& code = modules.emplace_back(Code{.context = live_context()->id});
  *module = &code;
  ++emulator_setup()->modules_loaded;
  std::size_t size = 0;
  std::memcpy(&size, image, sizeof size);
  const bool is_cubin = std::string_view(image, SELFMAG) == ELFMAG;
  code.is_ptx = !is_cubin && size >> 32 != 0;
  if (is_cubin || code.is_ptx) return 0;
  const int file = memfd_create("kernel", MFD_CLOEXEC);
  if (write(file, image + sizeof size, size) != static_cast<ssize_t>(size)) return invalid_value;
  void* library = dlopen(("/proc/self/fd/" + std::to_string(file)).c_str(), RTLD_NOW);
  if (library == nullptr) fault(dlerror());
  return answer(&code.run_thread, reinterpret_cast<void (*)(void**)>(dlsym(library, "run_thread")));
}

int cuModuleLoadDataEx(Code** module, const char* image, unsigned, void*, void**) {
  return cuModuleLoadData(module, image);
}
int cuModuleUnload(const Code* module) { return check_code(module); }
int cuModuleGetFunction(Code** function, Code* module, const char*) {
  return check_code(module) != 0 ? check_code(module) : answer(function, module);
}
int cuFuncSetAttribute(Code* code, int, unsigned bytes) {
  if (check_code(code) != 0) return check_code(code);
  return bytes <= shared_bytes_of(live_context()->capability()) ? answer(&code->shared_bytes, bytes) : invalid_value;
}
int cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, void*, int, std::size_t) { return answer(blocks, 1); }
int cuOccupancyMaxActiveClusters(int* clusters, void*, const cuda::LaunchConfig* config) {
  return answer(clusters, std::max(1, multiprocessors / static_cast<int>(cluster_of(*config))));
}

int cuLaunchKernelEx(const cuda::LaunchConfig* config, const Code* code, void** arguments, void**) {
  if (check_code(code) != 0) return check_code(code);
  const std::array blocks = std::to_array(config->blocks);
  if (std::ranges::min(blocks) == 0 || blocks[0] >> 31 != 0 || std::max(blocks[1], blocks[2]) > 65535)
    return invalid_value;
  const LaunchShape shape{config->blocks[0], config->threads[0], config->shared_bytes, cluster_of(*config)};
  if (shape.blocks % shape.cluster != 0 || shape.threads > 1024 || shape.shared_bytes > code->shared_bytes)
    return invalid_value;
  const std::lock_guard lock(mutex);
  if (code->run_thread != nullptr) {
    run_grid(shape, [&] { code->run_thread(arguments); });
  } else {
    emulator_setup()->launches.push_back({live_context()->device, code->is_ptx, blocks, shape.shared_bytes});
  }
  return 0;
}

int cuLaunchKernel(const Code* code, unsigned blocks_x, unsigned blocks_y, unsigned blocks_z, unsigned threads_x,
                   unsigned threads_y, unsigned threads_z, unsigned shared_bytes, Stream stream, void** arguments,
                   void** extra) {
  const cuda::LaunchConfig config{
      {blocks_x, blocks_y, blocks_z}, {threads_x, threads_y, threads_z}, shared_bytes, stream};
  return cuLaunchKernelEx(&config, code, arguments, extra);
}

int cuTensorMapEncodeTiled(TensorMap* map, int type, unsigned rank, std::byte* address, const std::uint64_t* extents,
                           const std::uint64_t* strides, const unsigned* box, const unsigned*, int, int swizzle, int,
                           int) {
  constexpr int u8 = 0, u16 = 1, tf32 = 11;
  const unsigned bytes = type == u8 ? 1 : type == u16 ? 2 : 4, width = swizzle == 0 ? 0 : 16U << swizzle;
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
