#include "runtime/cuda/dependent_launch.h"

#include <string_view>

#include "runtime/cuda/context.h"

namespace weft::cuda {
namespace {

thread_local bool is_enabled = false;

void replace_line(std::string& ptx, std::string_view start, std::string_view line) {
  const std::size_t at = ptx.find(start);
  ptx.replace(at, ptx.find('\n', at + 1) - at, line);
}

}  // namespace

DependentLaunchScope::DependentLaunchScope() { is_enabled = gpu_info().compute_capability >= 90; }

DependentLaunchScope::~DependentLaunchScope() { is_enabled = false; }

bool uses_dependent_launch() { return is_enabled; }

std::string with_grid_dependency_waits(std::string ptx) {
  replace_line(ptx, "\n.version ", "\n.version 7.8");
  replace_line(ptx, "\n.target ", "\n.target sm_90");
  for (std::size_t at = ptx.find(".entry "); at != std::string::npos; at = ptx.find(".entry ", at + 1)) {
    ptx.insert(ptx.find('{', at) + 1, "\ngriddepcontrol.wait;\ngriddepcontrol.launch_dependents;");
  }
  // A non-coherent load assumes that memory is constant, so it could be moved ahead of the wait.
  constexpr std::string_view constant = "ld.global.nc";
  for (std::size_t at = ptx.find(constant); at != std::string::npos; at = ptx.find(constant, at)) {
    ptx.replace(at, constant.size(), "ld.global   ");
  }
  return ptx;
}

}  // namespace weft::cuda
