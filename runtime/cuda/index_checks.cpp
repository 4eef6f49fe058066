#include "runtime/cuda/index_checks.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <thread>
#include <vector>

#include "runtime/cuda/dependent_launch.h"
#include "runtime/cuda/driver.h"
#include "runtime/cuda/element_kernels.h"
#include "runtime/support/fail.h"
#include "runtime/tensor/element.h"

namespace weft::cuda {
namespace {

constexpr std::size_t max_rank = 8;
constexpr std::size_t reports_per_context = 1024;

/// A fault, in host-mapped memory. The kernel writes the bad value first, and then the range that it lies outside.
struct FaultRecord {
  std::atomic<const IndexRange*> range;
  std::atomic<std::int64_t> value;
};
static_assert(sizeof(FaultRecord) == 16);

/// The thread and stream that queued a check. A captured check has neither, since any of them may replay the graph.
struct Origin {
  std::thread::id thread;
  Stream stream = nullptr;

  bool operator==(const Origin&) const = default;

  bool concerns(Stream waited_for) const {
    return *this == Origin() || thread == std::this_thread::get_id() || (stream != nullptr && stream == waited_for);
  }
};

/// A context's fault records. Each origin has its own, so that no thread consumes the fault of another's call.
struct FaultTable {
  FaultRecord* reports = nullptr;
  std::vector<Origin> origins = {Origin()};
  std::size_t newcomers = 0;

  FaultRecord& report_of(const Origin& origin) {
    const auto known = std::ranges::find(origins, origin);
    if (known != origins.end()) return reports[known - origins.begin()];
    // When all records are taken, the oldest is reused, along with any fault in it that nobody waited for.
    const std::size_t place = 1 + newcomers++ % (reports_per_context - 1);
    origins.resize(std::max(origins.size(), place + 1));
    origins[place] = origin;
    return reports[place];
  }
};

struct Registry {
  std::mutex mutex;
  std::map<std::uint64_t, FaultTable> tables;  ///< By context.
  std::set<IndexRange> ranges;                 ///< Never erased, since a captured graph may point to one.

  FaultTable* current_table() {
    const auto found = tables.empty() ? tables.end() : tables.find(context_id());
    return found == tables.end() ? nullptr : &found->second;
  }
};

/// Never destroyed, since a program may call a kernel while it exits.
Registry& registry() {
  static Registry& instance = *new Registry;
  return instance;
}

/// Each thread tests one element. `width` is its size in bytes, negated if it is signed.
std::string check_ptx() {
  std::string loads;
  for (const int width : {1, 2, 4, 8, -1, -2, -4, -8}) {
    loads += fmt::format("\n  setp.eq.s64 test, word, {};\n  @test ld.global.{}{} value, [source];", width,
                         width < 0 ? 's' : 'u', 8 * std::abs(width));
  }
  return fmt::format(R"(
.version 7.0
.target sm_70
.address_size 64
.visible .entry check_indices(.param .u64 first, .param .u64 count, .param .s64 width, .param .s64 lowest,
                              .param .s64 highest, .param .u64 report, .param .u64 range,
                              .param .align 8 .b8 axes[{}]) {{{}
  .reg .b64 value, place;
  mov.b64 value, 0;
  ld.param.s64 word, [width];{}
  ld.param.s64 word, [lowest];
  setp.ge.s64 test, value, word;
  ld.param.s64 word, [highest];
  setp.le.and.s64 test, value, word, test;
  @test ret;
  ld.param.u64 place, [report];
  ld.volatile.global.u64 word, [place];
  setp.ne.u64 test, word, 0;
  @test ret;
  st.volatile.global.u64 [place+8], value;
  membar.sys;
  ld.param.u64 word, [range];
  st.volatile.global.u64 [place], word;
  ret;
}})",
                     max_rank * sizeof(ViewAxis), find_element_ptx(max_rank), loads);
}

/// The check kernel, with the grid dependency wait if this thread uses programmatic dependent launch.
KernelFunction check_kernel() {
  static const std::string& plain = *new std::string(check_ptx());
  static const std::string& waiting = *new std::string(with_grid_dependency_waits(plain));
  return own_function((uses_dependent_launch() ? waiting : plain).c_str(), "check_indices");
}

bool is_capturing(Stream stream) {
  CaptureStatus status = CaptureStatus::none;
  driver().get_capture_info(stream, &status, nullptr, nullptr, nullptr, nullptr);
  return status != CaptureStatus::none;
}

}  // namespace

void prepare_index_checks() {
  const DependentLaunchScope dependent_launch;
  check_kernel();
  const std::lock_guard lock(registry().mutex);
  if (registry().current_table() != nullptr) return;
  // With unified addressing, a kernel reaches page-locked memory at the host's own address.
  void* memory = nullptr;
  driver().mem_host_alloc(&memory, reports_per_context * sizeof(FaultRecord), mapped_to_device);
  auto* reports = static_cast<FaultRecord*>(memory);
  std::uninitialized_value_construct_n(reports, reports_per_context);
  registry().tables[context_id()].reports = reports;
}

void queue_index_check(const void* indices, const Shape& shape, const Shape& strides, const IndexRange& range,
                       Stream stream) {
  if (shape.size() > max_rank) fail_internal("cannot check indices of rank {} on the GPU", shape.size());
  const bool is_captured = is_capturing(stream);
  std::unique_lock lock(registry().mutex);
  FaultTable* table = registry().current_table();
  if (table == nullptr) fail_internal("the checks of indices were not prepared in this CUDA context");
  const FaultRecord* report = &table->report_of(is_captured ? Origin() : Origin{std::this_thread::get_id(), stream});
  const IndexRange* lasting = &*registry().ranges.insert(range).first;
  lock.unlock();
  if (!is_captured && report->range != nullptr) synchronize(stream);

  const auto bytes = static_cast<std::int64_t>(size_of(range.index_type));
  std::array<ViewAxis, max_rank> axes{};
  std::int64_t count = 1;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    axes[shape.size() - 1 - axis] = {shape[axis], strides[axis] * bytes};
    count *= shape[axis];
  }
  const std::int64_t width = is_signed_integer(range.index_type) ? -bytes : bytes;
  const std::int64_t lowest = range.lowest(), highest = range.highest();
  constexpr unsigned threads = 128;
  const DependentLaunchScope dependent_launch;
  const LaunchAttribute attribute{LaunchAttribute::Id::dependent_launch, {1}};
  const LaunchConfig config{.blocks = {static_cast<unsigned>((count + threads - 1) / threads), 1, 1},
                            .threads = {threads, 1, 1},
                            .stream = stream,
                            .attributes = &attribute,
                            .attribute_count = uses_dependent_launch() ? 1U : 0U};
  const void* const arguments[] = {&indices, &count, &width, &lowest, &highest, &report, &lasting, axes.data()};
  driver().launch(&config, check_kernel(), arguments, nullptr);
}

void report_index_faults(Stream stream) {
  const std::lock_guard lock(registry().mutex);
  const FaultTable* table = registry().current_table();
  for (std::size_t i = 0; table != nullptr && i < table->origins.size(); ++i) {
    FaultRecord& report = table->reports[i];
    const IndexRange* range = report.range;
    if (range == nullptr || !table->origins[i].concerns(stream)) continue;
    const std::int64_t value = report.value;
    report.range = nullptr;
    range->refuse(value);
  }
}

void wait_for_index_checks(Stream stream) {
  std::unique_lock lock(registry().mutex);
  if (registry().current_table() == nullptr) return;
  lock.unlock();
  synchronize(stream);
}

}  // namespace weft::cuda
