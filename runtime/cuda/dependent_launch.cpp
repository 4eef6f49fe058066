#include "runtime/cuda/dependent_launch.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <utility>

#include "runtime/cuda/context.h"

namespace weft::cuda {
namespace {

thread_local bool is_enabled = false;
thread_local matrix::ReadAhead pending{};

constexpr unsigned line_bytes = 128;
/// A block that asked for more would outlast its own work.
constexpr unsigned most_block_bytes = 256 << 10;

std::string read_ahead_ptx() {
  std::string code = R"(
{
  .reg .pred test;
  .reg .b32 block, word, bytes, share;
  .reg .b64 first, place;
  mov.u32 word, %tid.x;
  mov.u32 block, %tid.y;
  or.b32 word, word, block;
  mov.u32 block, %tid.z;
  or.b32 word, word, block;
  mov.u32 block, %ctaid.z;
  or.b32 word, word, block;
  setp.ne.u32 test, word, 0;
  @test bra done;
  mov.u32 block, %ctaid.x;
  mov.u32 word, %ctaid.y;
  mov.u32 share, %nctaid.x;
  mad.lo.u32 block, word, share, block;)";
  for (int i = 0; i < matrix::ReadAhead::most; ++i) {
    code += fmt::format(R"(
  ld.param.v2.u32 {{bytes, share}}, [weft_ahead+{1}];
  mul.wide.u32 first, block, share;
  cvt.u64.u32 place, bytes;
  setp.ge.u64 test, first, place;
  @test bra done;
  cvt.u32.u64 word, first;
  sub.u32 bytes, bytes, word;
  min.u32 bytes, bytes, share;
  ld.param.u64 place, [weft_ahead+{0}];
  add.u64 place, place, first;
  cp.async.bulk.prefetch.L2.global [place], bytes;)",
                        i * sizeof(matrix::ReadAhead::Range), i * sizeof(matrix::ReadAhead::Range) + 8);
  }
  return code + "\ndone:\n}";
}

void replace_line(std::string& ptx, std::string_view start, std::string_view line) {
  const std::size_t at = ptx.find(start);
  ptx.replace(at, ptx.find('\n', at + 1) - at, line);
}

}  // namespace

DependentLaunchScope::DependentLaunchScope() { is_enabled = gpu_info().compute_capability >= 90; }

DependentLaunchScope::~DependentLaunchScope() {
  is_enabled = false;
  pending = {};
}

bool uses_dependent_launch() { return is_enabled; }

std::string with_grid_dependency_waits(std::string ptx) {
  replace_line(ptx, "\n.version ", "\n.version 8.0");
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

void DependentLaunchScope::read_ahead(std::span<const std::byte> range) const {
  auto* const free = std::ranges::find(pending.of, 0, &matrix::ReadAhead::Range::bytes);
  const auto address = reinterpret_cast<std::uintptr_t>(range.data());
  const std::size_t skipped = -address % line_bytes;
  if (free != std::end(pending.of) && range.size() > skipped)
    *free = {address + skipped, static_cast<unsigned>((range.size() - skipped) / line_bytes * line_bytes)};
}

matrix::ReadAhead take_read_ahead(long long blocks) {
  matrix::ReadAhead ahead = std::exchange(pending, {});
  if (ahead.of[0].bytes == 0) return ahead;
  // A block stops at the first range of which it has no share.
  std::ranges::sort(ahead.of, std::greater(), &matrix::ReadAhead::Range::bytes);
  // Only the first blocks start early.
  const auto count = static_cast<unsigned>(std::clamp<long long>(blocks, 1, gpu_info().multiprocessors));
  for (auto& [address, bytes, share] : ahead.of) {
    share = std::min((bytes / line_bytes + count - 1) / count * line_bytes, most_block_bytes);
    bytes = std::min(bytes, share * count);
  }
  return ahead;
}

std::string with_read_ahead(std::string ptx) {
  static const std::string& code = *new std::string(read_ahead_ptx());
  for (std::size_t at = ptx.find(".entry "); at != std::string::npos; at = ptx.find(".entry ", at + 1)) {
    ptx.insert(ptx.find('{', at) + 1, code);
    ptx.insert(ptx.find(')', at), fmt::format(", .param .align 8 .b8 weft_ahead[{}]", sizeof(matrix::ReadAhead)));
  }
  return ptx;
}

}  // namespace weft::cuda
