#include "tests/emulator/threads.h"

#include <fmt/format.h>
#include <ucontext.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <random>

namespace weft::emulator {
namespace {

constexpr std::size_t stack_bytes = 64 << 10;

struct Meeting {
  int present = 0;
  unsigned held = 0;  ///< How many times all have met.
};

struct Warp {
  Meeting meeting;
  std::array<void*, 32> operands{};
};

struct Block {
  std::vector<std::byte> shared;
  std::map<std::uint32_t, Barrier> barriers;
  std::vector<Warp> warps;
  Meeting meeting;
  unsigned living = 0;
};

struct Thread {
  ucontext_t context{};
  std::unique_ptr<std::byte[]> stack = std::make_unique_for_overwrite<std::byte[]>(stack_bytes);
  int rank = 0, index = 0;
  bool done = false;
  const std::function<bool()>* awaits = nullptr;
  /// The last group of each is open.
  std::array<std::deque<std::vector<std::function<void()>>>, 3> queues;
};

struct Cluster {
  LaunchShape shape;
  const std::function<void()>& kernel;
  unsigned first_block = 0;
  std::vector<Block> blocks;
  std::vector<Thread> threads;
  Meeting meeting;
  std::vector<std::function<void()>> background;
  ucontext_t scheduler{};
  Thread* current = nullptr;
  std::mt19937 random{1};
};

Cluster* cluster = nullptr;

Thread& self() { return *cluster->current; }
Block& block_of(int rank) { return cluster->blocks.at(rank < 0 ? self().rank : rank); }

void meet(Meeting& meeting, std::size_t count, const std::function<void()>& action = {}) {
  const unsigned held = meeting.held;
  if (++meeting.present < static_cast<int>(count)) return block_until([&] { return meeting.held != held; });
  if (action) action();
  meeting = {0, held + 1};
}

void live() {
  cluster->kernel();
  for (const auto& group : self().queues[static_cast<int>(Queue::boxes)]) {
    if (!group.empty()) fault("a thread ends before its TMA stores have read shared memory");
  }
  self().done = true;
  --block_of(-1).living;
}

/// Runs a warp until all its lanes wait, and returns whether any moved.
bool run_warp(Thread* lanes) {
  bool moved = false;
  for (bool again = true; again;) {
    again = false;
    for (Thread* thread = lanes; thread != lanes + 32; ++thread) {
      if (thread->done || (thread->awaits && !(*thread->awaits)())) continue;
      cluster->current = thread;
      swapcontext(&cluster->scheduler, &thread->context);
      moved = again = true;
    }
  }
  return moved;
}

void start_cluster() {
  const LaunchShape& shape = cluster->shape;
  cluster->blocks.assign(shape.cluster, {.shared = std::vector(shape.shared_bytes, std::byte{0xFF}),
                                         .warps = std::vector<Warp>(shape.threads / 32),
                                         .living = shape.threads});
  for (std::size_t i = 0; i < cluster->threads.size(); ++i) {
    Thread& thread = cluster->threads[i];
    thread.rank = static_cast<int>(i / shape.threads);
    thread.index = static_cast<int>(i % shape.threads);
    thread.done = false;
    for (auto& queue : thread.queues) queue.assign(1, {});
    getcontext(&thread.context);
    thread.context.uc_stack = {.ss_sp = thread.stack.get(), .ss_size = stack_bytes};
    thread.context.uc_link = &cluster->scheduler;
    makecontext(&thread.context, live, 0);
  }
}

void run_cluster() {
  start_cluster();
  std::vector<Thread*> warps;
  for (std::size_t i = 0; i < cluster->threads.size(); i += 32) warps.push_back(&cluster->threads[i]);
  std::vector<std::function<void()>>& background = cluster->background;
  while (!std::ranges::all_of(cluster->threads, &Thread::done)) {
    std::ranges::shuffle(warps, cluster->random);
    if (std::ranges::any_of(warps, run_warp)) continue;
    if (background.empty()) fault("every thread waits, and nothing will wake one");
    std::swap(background[cluster->random() % background.size()], background.back());
    background.back()();
    background.pop_back();
  }
  if (!background.empty()) fault("a cluster ends with loads in flight");
}

}  // namespace

void run_grid(const LaunchShape& shape, const std::function<void()>& kernel) {
  Cluster running{
      .shape = shape, .kernel = kernel, .threads = std::vector<Thread>(std::size_t{shape.cluster} * shape.threads)};
  cluster = &running;
  for (; running.first_block < shape.blocks; running.first_block += shape.cluster) run_cluster();
  cluster = nullptr;
}

void fault(const std::string& what) {
  fmt::print(stderr, "the emulated GPU stops: {}\n", what);
  std::abort();
}

int thread_index() { return self().index; }
int block_rank() { return self().rank; }
int block_index() { return static_cast<int>(cluster->first_block) + self().rank; }
int cluster_size() { return static_cast<int>(cluster->shape.cluster); }
int block_count() { return static_cast<int>(cluster->shape.blocks); }

void block_until(const std::function<bool()>& ready) {
  if (ready()) return;
  Thread& thread = self();
  thread.awaits = &ready;
  swapcontext(&thread.context, &cluster->scheduler);
  thread.awaits = nullptr;
}

void with_warp(void* operands, const std::function<void(const std::array<void*, 32>&)>& action) {
  Warp& warp = block_of(-1).warps[self().index / 32];
  warp.operands.at(self().index % 32) = operands;
  meet(warp.meeting, 32, [&] { action(warp.operands); });
}

void sync_warp() { meet(block_of(-1).warps[self().index / 32].meeting, 32); }
void sync_block() { meet(block_of(-1).meeting, cluster->shape.threads); }
void sync_cluster() { meet(cluster->meeting, cluster->threads.size()); }

void* shared(std::uint32_t address, std::size_t bytes, int rank) {
  Block& block = block_of(rank);
  if (block.living == 0) fault("a block's shared memory is used after it has ended");
  if (address < shared_base || address - shared_base + bytes > block.shared.size() || address % bytes != 0) {
    fault(fmt::format("{} bytes of shared memory at {} are out of range or misaligned", bytes, address));
  }
  return &block.shared[address - shared_base];
}

Barrier& barrier_at(std::uint32_t address, int rank) {
  shared(address, 8, rank);
  return block_of(rank).barriers[address];
}

void defer(Queue queue, std::function<void()> work) {
  self().queues.at(static_cast<int>(queue)).back().push_back(std::move(work));
}

std::vector<std::function<void()>> take_deferred(Queue queue) {
  std::vector<std::function<void()>> all;
  for (auto& group : self().queues.at(static_cast<int>(queue))) {
    all.insert(all.end(), group.begin(), group.end());
    group.clear();
  }
  return all;
}

void commit(Queue queue) { self().queues.at(static_cast<int>(queue)).emplace_back(); }

void wait_for(Queue queue, int pending) {
  auto& groups = self().queues.at(static_cast<int>(queue));
  for (; static_cast<int>(groups.size()) > pending + 1; groups.pop_front()) {
    for (const auto& work : groups.front()) work();
  }
}

void start_in_background(std::function<void()> work) { cluster->background.push_back(std::move(work)); }

}  // namespace weft::emulator
