#include <doctest/doctest.h>

#include "runtime/program/program_layout.h"

namespace weft::test {
namespace {

constexpr std::int64_t mebibyte = 1 << 20;

struct Steps {
  /// Returns a view of a whole new buffer of bytes, which is an input if it has a name.
  ProgramLayout::View buffer(std::int64_t bytes, const std::string& input = "") {
    plan.buffers.push_back({.input = input});
    return {static_cast<int>(plan.buffers.size()) - 1, DType::u8, 0, {bytes / 256, 256}, {256, 1}};
  }

  /// Returns the bytes of each range of each step.
  std::vector<std::vector<std::int64_t>> ahead_of(const std::vector<std::vector<ProgramLayout::View>>& steps) const {
    ProgramLayout layout;
    for (const auto& inputs : steps) layout.steps.push_back({.inputs = inputs});
    plan_read_ahead(plan, layout);
    std::vector<std::vector<std::int64_t>> all;
    for (const ProgramLayout::Step& step : layout.steps) {
      std::vector<std::int64_t>& own = all.emplace_back();
      for (const ProgramLayout::Range& range : step.read_ahead) own.push_back(static_cast<std::int64_t>(range.bytes));
    }
    return all;
  }

  ProgramPlan plan;
};

TEST_CASE_FIXTURE(Steps, "a step after a short one fetches the start of the weights that it is the first to read") {
  const auto x = buffer(mebibyte), small = buffer(mebibyte, "small"), cache = buffer(mebibyte, "cache");
  const auto gate = buffer(8 * mebibyte, "gate"), up = buffer(8 * mebibyte, "up"), down = buffer(mebibyte, "down");
  auto gapped = buffer(mebibyte, "gapped");
  gapped.shape[1] = 100;
  plan.states = {"cache"};
  const std::vector<std::vector<std::int64_t>> wanted = {{}, {mebibyte}, {}, {2 * mebibyte, 2 * mebibyte}, {}};
  CHECK(ahead_of({{x}, {x, small, cache}, {small, gapped}, {x, gate, up}, {x, down}}) == wanted);
}

}  // namespace
}  // namespace weft::test
