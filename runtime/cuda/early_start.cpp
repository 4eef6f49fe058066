#include "runtime/cuda/early_start.h"

#include <string>
#include <string_view>

#include "runtime/cuda/driver.h"

namespace weft::cuda {
namespace {

thread_local bool starts_early = false;

void replace_line(std::string& ptx, std::string_view start, std::string_view line) {
  const std::size_t at = ptx.find(start);
  ptx.replace(at, ptx.find('\n', at + 1) - at, line);
}

std::string with_waits(std::string ptx) {
  replace_line(ptx, "\n.version ", "\n.version 7.8");
  replace_line(ptx, "\n.target ", "\n.target sm_90");
  for (std::size_t at = ptx.find(".entry "); at != std::string::npos; at = ptx.find(".entry ", at + 1)) {
    ptx.insert(ptx.find('{', at) + 1, "\ngriddepcontrol.wait;\ngriddepcontrol.launch_dependents;");
  }
  // A load of memory that is declared constant could be moved ahead of the wait.
  constexpr std::string_view constant = "ld.global.nc";
  for (std::size_t at = ptx.find(constant); at != std::string::npos; at = ptx.find(constant, at)) {
    ptx.replace(at, constant.size(), "ld.global   ");
  }
  return ptx;
}

Result load_module(Module* module, const void* image, unsigned count, void* options, void** values) {
  static const Function<Module*, const void*, unsigned, void*, void**> load{"cuModuleLoadDataEx"};
  if (!starts_early) return load.unchecked(module, image, count, options, values);
  return load.unchecked(module, with_waits(static_cast<const char*>(image)).c_str(), count, options, values);
}

Result launch_kernel(KernelFunction function, unsigned blocks_x, unsigned blocks_y, unsigned blocks_z,
                     unsigned threads_x, unsigned threads_y, unsigned threads_z, unsigned shared_bytes, Stream stream,
                     void** arguments, void** extra) {
  if (!starts_early) {
    static const auto launch = reinterpret_cast<decltype(&launch_kernel)>(find_symbol("cuLaunchKernel"));
    return launch(function, blocks_x, blocks_y, blocks_z, threads_x, threads_y, threads_z, shared_bytes, stream,
                  arguments, extra);
  }
  const LaunchAttribute early{LaunchAttribute::Id::early_start, {1}};
  const LaunchConfig config{
      {blocks_x, blocks_y, blocks_z}, {threads_x, threads_y, threads_z}, shared_bytes, stream, &early, 1};
  return driver().launch.unchecked(&config, function, arguments, extra);
}

}  // namespace

EarlyStart::EarlyStart() { starts_early = gpu_info().compute_capability >= 90; }

EarlyStart::~EarlyStart() { starts_early = false; }

void* symbol_for_halide(const char* name) {
  void* symbol = find_symbol(name);
  if (symbol == nullptr) return nullptr;
  if (std::string_view(name) == "cuModuleLoadDataEx") return reinterpret_cast<void*>(&load_module);
  return std::string_view(name) == "cuLaunchKernel" ? reinterpret_cast<void*>(&launch_kernel) : symbol;
}

}  // namespace weft::cuda
