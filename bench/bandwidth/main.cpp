// Prints the bytes a second at which threads can read a block of memory.

#include <fmt/format.h>
#include <sched.h>
#include <weft/tensor.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <chrono>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <thread>
#include <vector>

#include "apps/exit_status.h"
#include "runtime/support/fail.h"

namespace {

using Words = std::uint64_t __attribute__((vector_size(32)));
constexpr std::size_t line_words = 2;
constexpr int passes = 4;
constexpr std::int64_t min_bytes = 1 << 20;
constexpr std::int64_t max_threads = 256;

constexpr const char* usage = R"(Prints the bytes a second at which threads can read a block of memory.

Usage: weft_bandwidth_bench BYTES THREADS

Example:
  weft_bandwidth_bench 270000000 2
)";

std::int64_t parse_number(std::string_view name, std::string_view text, std::int64_t least, std::int64_t most) {
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc() && end == text.data() + text.size() && value >= least && value <= most) return value;
  weft::fail("{} is {:?}, but must be a whole number from {} to {}", name, text, least, most);
}

/// Reads whole cache lines from several places in turn, since prefetchers may keep more in flight that way.
template <std::size_t Streams>
std::uint64_t sum(const Words* words, std::size_t count) {
  const std::size_t length = count / Streams / line_words * line_words;
  Words total{};
  for (std::size_t i = 0; i < length; i += line_words) {
    for (std::size_t stream = 0; stream < Streams; ++stream) {
      total += words[stream * length + i] + words[stream * length + i + 1];
    }
  }
  return total[0] + total[1] + total[2] + total[3];
}

/// Keeps the calling thread on a processor of its own. Linux may leave two new threads on one for longer than they
/// live.
void pin(int thread) {
  cpu_set_t allowed, own;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  CPU_ZERO(&own);
  for (int cpu = 0, skip = thread % CPU_COUNT(&allowed); cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &allowed) && skip-- == 0) CPU_SET(cpu, &own);
  }
  sched_setaffinity(0, sizeof own, &own);
}

/// The best of the patterns, each over several passes.
double bytes_per_second(const weft::Tensor& block, int threads) {
  const std::size_t share = block.bytes() / sizeof(Words) / threads / line_words * line_words;
  std::atomic<std::uint64_t> sink = 0;
  double best = 0;
  for (const auto read : {sum<1>, sum<2>, sum<4>, sum<8>}) {
    const auto start = std::chrono::steady_clock::now();
    std::vector<std::jthread> workers;
    for (int thread = 0; thread < threads; ++thread) {
      workers.emplace_back([&, thread] {
        pin(thread);
        for (int pass = 0; pass < passes; ++pass) sink += read(block.data<Words>() + thread * share, share);
      });
    }
    workers.clear();
    const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
    best = std::max(best, static_cast<double>(block.bytes()) * passes / seconds.count());
  }
  return best;
}

}  // namespace

int main(int argc, char** argv) {
  return weft::cli::exit_status_of([&] {
    const std::vector<std::string_view> words(argv + 1, argv + argc);
    if (std::ranges::any_of(words, [](std::string_view word) { return word == "--help" || word == "-h"; })) {
      fmt::print("{}", usage);
      return 0;
    }
    if (words.size() != 2)
      throw weft::Error(weft::Error::bad_argument, "give BYTES and THREADS", "--help has an example");
    const std::int64_t bytes = parse_number("BYTES", words[0], min_bytes, INT64_MAX);
    const auto threads = static_cast<int>(parse_number("THREADS", words[1], 1, max_threads));
    const weft::Tensor block(weft::DType::u8, {bytes});
    std::memset(block.data(), 1, block.bytes());
    fmt::print("{:.0f}\n", bytes_per_second(block, threads));
    return 0;
  });
}
