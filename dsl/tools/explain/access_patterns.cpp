#include "dsl/tools/explain/access_patterns.h"

#include <algorithm>

#include "dsl/kernel/analysis/iteration_space.h"
#include "dsl/kernel/lower/loop_nest.h"
#include "dsl/kernel/lower/operations.h"
#include "dsl/tools/explain/memory.h"
#include "dsl/tools/explain/nest.h"

namespace weft {
namespace {

constexpr double cache_line_bytes = 64;
/// A serial loop shorter than this reads only a few sequential streams, which hardware prefetchers handle well.
constexpr std::int64_t shortest_loop = 8;

const ir::For* loop_of(const NestStatement* statement) { return statement->as<ir::For>(); }

void hold_at_middle(IterationSpace& iterations, const NestStatement* loop, int offset = 0) {
  iterations.hold(loop_of(loop), loop_of(loop)->extent / 2 + offset);
}

/// Calls `visit` for each statement that runs, with its lets bound and its loops fixed at their middle iterations.
void walk(const ExecutionCounts& executions, IterationSpace& iterations,
          const std::function<void(const NestStatement&)>& visit) {
  for (const NestStatement& statement : executions.statements) {
    if (const auto* let = statement.as<ir::LetStmt>()) iterations.define(let->name, let->value);
    if (statement.runs == 0) continue;
    if (statement.as<ir::For>()) hold_at_middle(iterations, &statement);
    visit(statement);
  }
}

/// The loop whose neighbouring iterations should touch neighbouring memory.
const NestStatement* fastest_loop(const NestStatement& provide) {
  const std::vector<const NestStatement*> loops = provide.loops();
  const auto first = [&](const auto& test) {
    const auto found = std::ranges::find_if(
        loops, [&](const NestStatement* loop) { return loop->extents[0] > 1 && test(loop_of(loop)->for_type); });
    return found == loops.end() ? nullptr : *found;
  };
  if (provide.gpu_kernel()) {
    return first([](ir::ForType type) { return type == ir::ForType::GPUThread || type == ir::ForType::GPULane; });
  }
  if (const NestStatement* vector = first([](ir::ForType type) { return type == ir::ForType::Vectorized; }))
    return vector;
  const NestStatement* serial = first([](ir::ForType type) { return type != ir::ForType::Unrolled; });
  return serial && serial->extents[0] >= shortest_loop ? serial : nullptr;
}

class StrideFinder : public ir::IRVisitor {
 public:
  StrideFinder(const LoopNest& nest, const ArgumentValues& arguments) : nest_(nest), arguments_(arguments) {}

  std::vector<StridedAccess> find(const ExecutionCounts& executions) {
    walk(executions, iterations_, [&](const NestStatement& statement) {
      if (const auto* realize = statement.as<ir::Realize>()) storage_[realize->name] = &statement;
      const auto* provide = statement.as<ir::Provide>();
      if (!provide) return;
      loop_ = fastest_loop(statement);
      if (!loop_) return;
      provide_ = &statement;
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
  Shape coordinate_deltas(const std::vector<Expr>& args, const NestStatement* loop) {
    std::array<std::vector<Affine>, 3> places;
    for (const int offset : {-1, 1, 0}) {
      hold_at_middle(iterations_, loop, offset);
      for (const Expr& arg : args) places[offset + 1].push_back(iterations_.evaluate(arg));
    }
    Shape deltas;
    for (std::size_t d = 0; d < args.size(); ++d) {
      const std::int64_t middle = places[1][d].base;
      const std::int64_t least = std::min(std::abs(middle - places[0][d].base), std::abs(places[2][d].base - middle));
      deltas.push_back(places[1][d].guessed ? 0 : least);
    }
    return deltas;
  }

  void examine(const std::string& buffer, const std::vector<Expr>& args, const Halide::Type& type, bool is_store) {
    const Shape strides = strides_of(buffer);
    if (strides.empty() || (!found_.empty() && found_.back().provide == provide_)) return;
    const auto bytes_across = [&](const Shape& deltas) {
      double elements = 0;
      for (std::size_t d = 0; d < deltas.size(); ++d) elements += strides[d] > 1 ? 1.0 * deltas[d] * strides[d] : 0;
      return elements * type.bytes();
    };
    StridedAccess access{provide_, loop_, buffer, is_store, bytes_across(coordinate_deltas(args, loop_))};
    if (access.stride_bytes < cache_line_bytes) return;
    for (const NestStatement* loop : provide_->loops()) {
      if (access.dense_loop || parse_loop_name(loop_of(loop)->name)->func != provide_->as<ir::Provide>()->name) break;
      const Shape deltas = coordinate_deltas(args, loop);
      if (bytes_across(deltas) < cache_line_bytes && deltas != Shape(deltas.size(), 0)) access.dense_loop = loop;
    }
    found_.push_back(access);
  }

  const LoopNest& nest_;
  const ArgumentValues& arguments_;
  IterationSpace iterations_{arguments_};
  std::map<std::string, const NestStatement*> storage_;
  const NestStatement* provide_ = nullptr;
  const NestStatement* loop_ = nullptr;
  std::vector<StridedAccess> found_;
};

/// The box between the first and the last point that a Provide writes in one iteration of a loop.
Region bounding_box(const NestStatement& provide, const NestStatement& tile_loop, IterationSpace& iterations) {
  const std::vector<Expr>& args = provide.as<ir::Provide>()->args;
  Region region(args.size());
  for (const bool last : {false, true}) {
    for (const NestStatement* loop : provide.loops()) {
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

std::vector<StridedAccess> strided_accesses(const LoopNest& nest, const ExecutionCounts& executions,
                                            const ArgumentValues& arguments) {
  return StrideFinder(nest, arguments).find(executions);
}

std::optional<OutputTile> find_tile(const LoopNest& nest, const ExecutionCounts& executions,
                                    const ArgumentValues& arguments) {
  const FuncGraph& graph = nest.scheduled.graph;
  OutputTile tile;
  for (const NestStatement* producer : executions.running<ir::ProducerConsumer>()) {
    const std::vector<const NestStatement*> loops = producer->loops();
    if (loops.empty() || (tile.loop && tile.loop->loops().size() < loops.size())) continue;
    const std::string host = parse_loop_name(loop_of(loops[0])->name)->func;
    if (graph.is_output(*graph.find(host))) tile = {host, loops[0]};
  }
  if (!tile.loop) return std::nullopt;
  IterationSpace iterations(arguments);
  walk(executions, iterations, [&](const NestStatement& statement) {
    const auto* provide = statement.as<ir::Provide>();
    if (provide && provide->name == tile.output && tile.loop->contains(statement)) {
      tile.region = bounding_box(statement, *tile.loop, iterations);
    }
  });
  return tile.region.empty() ? std::nullopt : std::optional(tile);
}

}  // namespace weft
