#include "runtime/cuda/matrix_images.h"

#include <algorithm>
#include <array>
#include <map>
#include <mutex>
#include <tuple>

#include "runtime/cuda/context.h"
#include "runtime/cuda/dependent_launch.h"
#include "runtime/cuda/driver.h"
#include "runtime/support/fail.h"

namespace weft::matrix {
namespace {

/// The launch configuration for one cluster, together with the attributes that it points to.
struct Launch {
  Launch(const Package& package, const Variant& variant) {
    using Id = cuda::LaunchAttribute::Id;
    if (variant.cluster > 1) attributes[config.attribute_count++] = {Id::cluster_size, {variant.cluster, 1, 1}};
    if (package.architecture >= 90) attributes[config.attribute_count++] = {Id::dependent_launch, {1}};
    config.blocks[0] = variant.cluster;
    config.threads[0] = variant.threads;
    config.shared_bytes = variant.shared_bytes;
  }
  Launch(const Launch&) = delete;
  Launch& operator=(const Launch&) = delete;
  ~Launch() = default;

  std::array<cuda::LaunchAttribute, 2> attributes{};
  cuda::LaunchConfig config{.attributes = attributes.data()};
};

struct Loaded {
  cuda::KernelFunction function = nullptr;
  int resident_clusters = 0;  ///< How many the GPU holds at once.
};

/// A driver loads a cubin from any NVRTC of its major release, but cannot compile PTX from a later NVRTC than itself.
void check_driver(const Package& package, bool is_cubin) {
  const Toolkit needed{package.toolkit.major, is_cubin ? 0 : package.toolkit.minor};
  const auto version = static_cast<std::uint32_t>(cuda::driver_version().value_or(0));
  if (version >= 1000 * needed.major + 10 * needed.minor) return;
  throw Error(
      Error::missing_dependency,
      fmt::format("this tensor-core kernel needs a driver for CUDA {}.{} or later, and this one is for CUDA {}.{}",
                  needed.major, needed.minor, version / 1000, version % 1000 / 10),
      fmt::format("update the driver, or compile with WEFT_NVRTC set to the libnvrtc.so of CUDA {}.{}", version / 1000,
                  version % 1000 / 10));
}

Loaded load(const Package& package, const Variant& variant) {
  const auto capability = static_cast<std::uint32_t>(gpu_info().compute_capability);
  if (capability < package.architecture || (capability > package.architecture && variant.image.ptx == 0)) {
    throw Error(Error::bad_argument,
                fmt::format("this tensor-core kernel was compiled for sm_{}{}, and the GPU is sm_{}",
                            package.architecture, variant.image.ptx == 0 ? "a" : "", capability),
                "compile it with no --arch");
  }
  // A cubin runs on the later GPUs of its generation, but for Jetson's sm_87 and sm_101.
  const bool native = capability == package.architecture ||
                      (capability / 10 == package.architecture / 10 && capability != 87 && capability != 101);
  check_driver(package, native);
  const char* image = reinterpret_cast<const char*>(&package) + (native ? variant.image.cubin : variant.image.ptx);
  Loaded loaded{cuda::load_function(image, entry_name)};
  const cuda::Driver& driver = cuda::driver();
  driver.function_set_attribute(loaded.function, cuda::FunctionAttribute::dynamic_shared_bytes,
                                static_cast<int>(variant.shared_bytes));
  if (variant.cluster > 1) {
    Launch launch(package, variant);
    launch.config.attribute_count = 1;
    driver.max_active_clusters(&loaded.resident_clusters, loaded.function, &launch.config);
  } else {
    driver.max_active_blocks(&loaded.resident_clusters, loaded.function, static_cast<int>(variant.threads),
                             variant.shared_bytes);
    loaded.resident_clusters *= gpu_info().multiprocessors;
  }
  if (loaded.resident_clusters == 0) fail("{} has no room for a block of this tensor-core kernel", gpu_info().name);
  return loaded;
}

Loaded load_once(const Package& package, const Variant& variant) {
  static std::mutex mutex;
  // Never destroyed, since a program may call a kernel while it exits.
  static auto& known = *new std::map<std::tuple<std::uint64_t, std::uint64_t, std::uint32_t>, Loaded>;
  const std::lock_guard lock(mutex);
  Loaded& loaded = known[{cuda::context_id(), package.id, variant.image.cubin}];
  if (loaded.function == nullptr) loaded = load(package, variant);
  return loaded;
}

}  // namespace

void launch_image(const Package& package, const Variant& variant, long long clusters, const void* arguments,
                  const void* maps, Stream stream) {
  const Loaded loaded = load_once(package, variant);
  Launch launch(package, variant);
  launch.config.stream = stream;
  launch.config.blocks[0] *=
      variant.persistent != 0 ? std::min<long long>(clusters, loaded.resident_clusters) : clusters;
  const ReadAhead ahead = cuda::take_read_ahead(launch.config.blocks[0]);
  const void* const parameters[] = {arguments, maps, &ahead};
  cuda::driver().launch(&launch.config, loaded.function, parameters, nullptr);
}

}  // namespace weft::matrix
