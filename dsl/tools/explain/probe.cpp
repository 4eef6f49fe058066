#include "dsl/tools/explain/probe.h"

#include <algorithm>

#include "dsl/kernel/lower/loop_nest.h"
#include "dsl/kernel/lower/operations.h"
#include "dsl/tools/explain/iterations.h"
#include "dsl/tools/explain/memory.h"
#include "dsl/tools/explain/nest.h"

namespace weft {
namespace {

constexpr double cache_line_bytes = 64;
/// A serial loop shorter than this reads only a few sequential streams, which hardware prefetchers handle well.
constexpr std::int64_t shortest_loop = 8;

const ir::For* loop_of(const NestStep* step) { return step->as<ir::For>(); }

void hold_at_middle(Iterations& iterations, const NestStep* loop, int offset = 0) {
  iterations.hold(loop_of(loop), loop_of(loop)->extent / 2 + offset);
}

/// Calls `visit` for each statement that runs, with its lets bound and its loops fixed at their middle iterations.
void walk(const Tally& tally, Iterations& iterations, const std::function<void(const NestStep&)>& visit) {
  for (const NestStep& step : tally.steps) {
    if (const auto* let = step.as<ir::LetStmt>()) iterations.define(let->name, let->value);
    if (step.runs == 0) continue;
    if (step.as<ir::For>()) hold_at_middle(iterations, &step);
    visit(step);
  }
}

/// The loop whose neighbouring iterations should touch neighbouring memory.
const NestStep* fastest_loop(const NestStep& provide) {
  const std::vector<const NestStep*> loops = provide.loops();
  const auto first = [&](const auto& test) {
    const auto found = std::ranges::find_if(
        loops, [&](const NestStep* loop) { return loop->extents[0] > 1 && test(loop_of(loop)->for_type); });
    return found == loops.end() ? nullptr : *found;
  };
  if (provide.gpu_kernel()) {
    return first([](ir::ForType type) { return type == ir::ForType::GPUThread || type == ir::ForType::GPULane; });
  }
  if (const NestStep* vector = first([](ir::ForType type) { return type == ir::ForType::Vectorized; })) return vector;
  const NestStep* serial = first([](ir::ForType type) { return type != ir::ForType::Unrolled; });
  return serial && serial->extents[0] >= shortest_loop ? serial : nullptr;
}

class StrideFinder : public ir::IRVisitor {
 public:
  StrideFinder(const Nest& nest, const ArgumentValues& arguments) : nest_(nest), arguments_(arguments) {}

  std::vector<StridedAccess> find(const Tally& tally) {
    walk(tally, iterations_, [&](const NestStep& step) {
      if (const auto* realize = step.as<ir::Realize>()) storage_[realize->name] = &step;
      const auto* provide = step.as<ir::Provide>();
      if (!provide) return;
      loop_ = fastest_loop(step);
      if (!loop_) return;
      provide_ = &step;
      examine(provide->name, provide->args, provide->values[0].type(), /*is_store=*/true);
      provide->accept(this);
    });
    return std::move(found_);
  }

 private:
  using ir::IRVisitor::visit;

  void visit(const ir::Let* let) override {
    let->value.accept(this);
    iterations_.define(let->name, let->value);
    let->body.accept(this);
  }

  void visit(const ir::Call* call) override {
    if (is_access(call)) examine(call->name, call->args, call->type, /*is_store=*/false);
    ir::IRVisitor::visit(call);
  }

  /// Returns no strides if the layout does not matter: for storage inside a GPU kernel, or an embedded table.
  Shape strides_of(const std::string& buffer) const {
    for (const std::string& name : {buffer, buffer + ".0"}) {
      if (arguments_.buffers.contains(name)) return arguments_.buffers.at(name).strides;
    }
    if (!storage_.contains(buffer) || storage_.at(buffer)->gpu_kernel()) return {};
    const Shape& extents = storage_.at(buffer)->extents;
    Shape strides(extents.size());
    std::int64_t stride = 1;
    for (const int d : storage_order(*nest_.scheduled.graph.find(buffer))) {
      strides[d] = stride;
      stride = std::min<std::int64_t>(stride * extents[d], std::numeric_limits<int>::max());
    }
    return strides;
  }

  /// How far one iteration of a loop moves each coordinate. A fused loop sometimes wraps, so take the smaller of two.
  Shape pace_of(const std::vector<Expr>& args, const NestStep* loop) {
    std::array<std::vector<Affine>, 3> places;
    for (const int offset : {-1, 1, 0}) {
      hold_at_middle(iterations_, loop, offset);
      for (const Expr& arg : args) places[offset + 1].push_back(iterations_.evaluate(arg));
    }
    Shape pace;
    for (std::size_t d = 0; d < args.size(); ++d) {
      const std::int64_t middle = places[1][d].base;
      const std::int64_t least = std::min(std::abs(middle - places[0][d].base), std::abs(places[2][d].base - middle));
      pace.push_back(places[1][d].guessed ? 0 : least);
    }
    return pace;
  }

  void examine(const std::string& buffer, const std::vector<Expr>& args, const Halide::Type& type, bool is_store) {
    const Shape strides = strides_of(buffer);
    if (strides.empty() || (!found_.empty() && found_.back().provide == provide_)) return;
    const auto bytes_across = [&](const Shape& pace) {
      double elements = 0;
      for (std::size_t d = 0; d < pace.size(); ++d) elements += strides[d] > 1 ? 1.0 * pace[d] * strides[d] : 0;
      return elements * type.bytes();
    };
    StridedAccess access{provide_, loop_, buffer, is_store, bytes_across(pace_of(args, loop_))};
    if (access.stride_bytes < cache_line_bytes) return;
    for (const NestStep* loop : provide_->loops()) {
      if (access.dense_loop || parse_loop_name(loop_of(loop)->name)->func != provide_->as<ir::Provide>()->name) break;
      const Shape pace = pace_of(args, loop);
      if (bytes_across(pace) < cache_line_bytes && pace != Shape(pace.size(), 0)) access.dense_loop = loop;
    }
    found_.push_back(access);
  }

  const Nest& nest_;
  const ArgumentValues& arguments_;
  Iterations iterations_{arguments_};
  std::map<std::string, const NestStep*> storage_;
  const NestStep* provide_ = nullptr;
  const NestStep* loop_ = nullptr;
  std::vector<StridedAccess> found_;
};

/// The box between the first and the last point that a Provide writes in one iteration of a loop.
Region corners_of(const NestStep& provide, const NestStep& tile_loop, Iterations& iterations) {
  const std::vector<Expr>& args = provide.as<ir::Provide>()->args;
  Region region(args.size());
  for (const bool last : {false, true}) {
    for (const NestStep* loop : provide.loops()) {
      if (loop == &tile_loop) break;
      iterations.hold(loop_of(loop), last ? loop_of(loop)->extent - 1 : 0);
    }
    for (std::size_t d = 0; d < args.size(); ++d) {
      const std::int64_t at = iterations.evaluate(args[d]).base;
      region[d] = last ? Range{std::min(at, region[d].min), std::abs(at - region[d].min) + 1} : Range{at, 1};
    }
  }
  return region;
}

}  // namespace

std::vector<StridedAccess> strided_accesses(const Nest& nest, const Tally& tally, const ArgumentValues& arguments) {
  return StrideFinder(nest, arguments).find(tally);
}

std::optional<Tile> find_tile(const Nest& nest, const Tally& tally, const ArgumentValues& arguments) {
  const FuncGraph& graph = nest.scheduled.graph;
  Tile tile;
  for (const NestStep* producer : tally.running<ir::ProducerConsumer>()) {
    const std::vector<const NestStep*> loops = producer->loops();
    if (loops.empty() || (tile.loop && tile.loop->loops().size() < loops.size())) continue;
    const std::string host = parse_loop_name(loop_of(loops[0])->name)->func;
    if (graph.is_output(*graph.find(host))) tile = {host, loops[0]};
  }
  if (!tile.loop) return std::nullopt;
  Iterations iterations(arguments);
  walk(tally, iterations, [&](const NestStep& step) {
    const auto* provide = step.as<ir::Provide>();
    if (provide && provide->name == tile.output && tile.loop->contains(step)) {
      tile.region = corners_of(step, *tile.loop, iterations);
    }
  });
  return tile.region.empty() ? std::nullopt : std::optional(tile);
}

}  // namespace weft
