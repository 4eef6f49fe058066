#include "runtime/host/physical_memory.h"

#include <fmt/format.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <fstream>

#include "runtime/host/cgroup_limits.h"

namespace weft {
namespace {

/// From this size on, reading /proc/self/statm costs nothing beside filling the allocation.
constexpr std::size_t worth_asking = std::size_t{32} << 20;

struct Capacity {
  std::size_t memory;
  std::size_t with_swap;
};

Capacity read_capacity() {
  struct sysinfo machine{};
  sysinfo(&machine);
  const CgroupLimits limits = read_cgroup_limits();
  const double memory = std::min(static_cast<double>(machine.totalram) * machine.mem_unit, limits.memory);
  const double swap = std::min(static_cast<double>(machine.totalswap) * machine.mem_unit, limits.swap);
  return {static_cast<std::size_t>(memory), static_cast<std::size_t>(std::min(memory + swap, limits.memory_and_swap))};
}

const Capacity& capacity() {
  static const Capacity instance = read_capacity();
  return instance;
}

constinit std::atomic<std::size_t> reserved = 0;

/// The process's anonymous resident memory. Unlike `reserved`, it includes the host program's allocations and leaves
/// out untouched pages.
std::size_t private_bytes() {
  std::size_t size = 0;
  std::size_t resident = 0;
  std::size_t shared = 0;
  std::ifstream("/proc/self/statm") >> size >> resident >> shared;
  return (resident - shared) * getpagesize();
}

}  // namespace

std::size_t physical_memory() { return capacity().memory; }

bool reserve_memory(std::size_t bytes) {
  if (bytes > capacity().memory) return false;
  const std::size_t room = capacity().with_swap - bytes;
  if (bytes >= worth_asking && private_bytes() > room) return false;
  std::size_t before = reserved;
  while (before <= room) {
    if (reserved.compare_exchange_weak(before, before + bytes)) return true;
  }
  return false;
}

void unreserve_memory(std::size_t bytes) { reserved -= bytes; }

std::string describe_memory() {
  return fmt::format("this machine has {} bytes of memory for the process, and {} are in use", physical_memory(),
                     std::max(reserved.load(), private_bytes()));
}

}  // namespace weft
