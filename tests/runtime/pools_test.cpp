#include <HalideRuntime.h>
#include <doctest/doctest.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <sys/wait.h>
#include <unistd.h>
#include <weft/device.h>
#include <weft/memory.h>
#include <weft/tensor.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstring>
#include <mutex>
#include <random>
#include <set>
#include <thread>
#include <vector>

#include "runtime/host/physical_memory.h"
#include "runtime/host/spinning_pool.h"

namespace weft {
namespace {

/// How many threads take part in a parallel loop.
std::size_t threads_at_work() {
  static std::mutex mutex;
  static std::set<std::thread::id> threads;
  threads.clear();
  const auto task = [](void*, int, std::uint8_t*) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    const std::lock_guard lock(mutex);
    threads.insert(std::this_thread::get_id());
    return 0;
  };
  halide_do_par_for(nullptr, task, 0, 64, nullptr);
  return threads.size();
}

TEST_CASE("the thread count goes up and down") {
  set_thread_count(4);
  CHECK(threads_at_work() > 1);
  set_thread_count(1);
  CHECK(thread_count() == 1);
  CHECK(threads_at_work() == 1);
  CHECK_THROWS_WITH(set_thread_count(257), "the thread count must be from 1 to 256, or 0 for one a processor, not 257");
  CHECK_THROWS_WITH(set_thread_count(-1), doctest::Contains("not -1"));
  set_thread_count(0);
}

TEST_CASE("a forked child has a spinning pool of its own") {
  set_thread_count(4);
  const auto team_at_work = [] {
    const SpinningPoolScope spinning_pool;
    return threads_at_work();
  };
  CHECK(team_at_work() > 1);
  const pid_t child = fork();
  if (child == 0) _exit(team_at_work() > 1 ? 0 : 1);
  int status = -1;
  REQUIRE(waitpid(child, &status, 0) == child);
  CHECK(status == 0);
  set_thread_count(0);
}

TEST_CASE("the default thread count follows the affinity mask") {
  cpu_set_t all, one;
  REQUIRE(sched_getaffinity(0, sizeof all, &all) == 0);
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  REQUIRE(sched_setaffinity(0, sizeof one, &one) == 0);
  set_thread_count(0);
  CHECK(thread_count() == 1);
  sched_setaffinity(0, sizeof all, &all);
  set_thread_count(0);
}

TEST_CASE("scratch memory is aligned, and comes back warm to any thread") {
  for (const std::size_t bytes : {1, 100, 65536, 2000000, 30000000}) {
    CAPTURE(bytes);
    void* first = nullptr;
    std::thread([&] {
      first = halide_malloc(nullptr, bytes);
      std::memset(first, 7, bytes);
      halide_free(nullptr, first);
    }).join();
    auto* second = static_cast<char*>(halide_malloc(nullptr, bytes));
    CHECK(reinterpret_cast<std::uintptr_t>(second) % 64 == 0);
    CHECK(second == first);
    CHECK(second[bytes - 1] == 7);
    halide_free(nullptr, second);
  }
}

bool is_mapped(void* address) {
  const std::uintptr_t page = sysconf(_SC_PAGESIZE);
  return msync(reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(address) / page * page), 1, MS_ASYNC) == 0;
}

TEST_CASE("only so much scratch memory is kept") {
  std::vector<void*> blocks(40);  // Half of the memory's size in addresses, hardly touched.
  for (void*& block : blocks) block = halide_malloc(nullptr, std::min(physical_memory() / 80, std::size_t{1} << 30));
  for (void* block : blocks) halide_free(nullptr, block);
  CHECK_FALSE(is_mapped(blocks.front()));
  CHECK(is_mapped(blocks.back()));
}

TEST_CASE("idle scratch memory can be released, and what is lent stays") {
  void* idle = halide_malloc(nullptr, 30000000);
  void* lent = halide_malloc(nullptr, 30000000);
  halide_free(nullptr, idle);
  REQUIRE(is_mapped(idle));
  release_idle_memory();
  CHECK_FALSE(is_mapped(idle));
  CHECK(is_mapped(lent));
  halide_free(nullptr, lent);
}

TEST_CASE("allocations that fit one by one are refused once they do not fit together") {
  struct sysinfo machine{};
  REQUIRE(sysinfo(&machine) == 0);
  const std::size_t part = physical_memory() / 8;
  const std::size_t most = (physical_memory() + machine.totalswap * machine.mem_unit) / part;
  std::vector<void*> blocks;  // Hardly touched.
  while (void* block = halide_malloc(nullptr, part)) {
    blocks.push_back(block);
    REQUIRE(blocks.size() <= most);
  }
  CHECK(blocks.size() >= 7);
  CHECK_THROWS_WITH(Tensor(DType::u8, {static_cast<std::int64_t>(part)}), doctest::Contains("are in use"));
  for (void* block : blocks) halide_free(nullptr, block);
  // The pool has kept some of those, and gives them up for another size.
  void* larger = halide_malloc(nullptr, 7 * part + part / 2);
  CHECK(larger != nullptr);
  halide_free(nullptr, larger);
}

TEST_CASE("threads never get the same scratch memory at once") {
  std::atomic<int> clashes = 0;
  const auto churn = [&](char mark) {
    std::mt19937 random(mark);
    for (int i = 0; i < 2000; ++i) {
      const std::size_t bytes = 1 + random() % 2000;
      auto* block = static_cast<char*>(halide_malloc(nullptr, bytes));
      std::memset(block, mark, bytes);
      if (i % 64 == 0) std::this_thread::yield();
      clashes += std::count(block, block + bytes, mark) != static_cast<std::ptrdiff_t>(bytes);
      halide_free(nullptr, block);
    }
  };
  {
    const std::jthread a(churn, 1), b(churn, 2), c(churn, 3);
  }
  CHECK(clashes == 0);
}

}  // namespace
}  // namespace weft
