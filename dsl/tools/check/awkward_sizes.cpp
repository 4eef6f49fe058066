#include "dsl/tools/check/awkward_sizes.h"

#include <weft/describe.h>
#include <weft/error.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <map>
#include <numeric>
#include <ranges>
#include <set>

#include "dsl/kernel/algorithm/algorithm_state.h"
#include "dsl/kernel/schedule/directive_table.h"
#include "runtime/kernel/argument_shapes.h"

namespace weft {
namespace {

using Extents = std::set<std::int64_t>;

constexpr std::int64_t max_tile = 1 << 20;
constexpr std::size_t max_tiles_in_a_dimension = 4;
constexpr std::size_t max_nearby = 4096;

/// A problem's dimensions in Halide's order: x, y, c, or for a product n, m, k and the batch.
struct ProblemShape {
  bool is_product = false;
  bool is_attention = false;          ///< If so, the dimensions are those of q.
  std::vector<Dimension> dimensions;  ///< In a Size's order.
  int rank = static_cast<int>(dimensions.size());

  explicit ProblemShape(const PipelineInterface& pipeline)
      : is_product(is_matrix_product(pipeline)),
        is_attention(weft::is_attention(pipeline)),
        dimensions(sized_dimensions(pipeline)) {}

  /// Puts in the extents that the signature fixes, and raises those that are less than what is always read.
  Size constrained(Size size) const {
    for (int i = 0; i < rank; ++i) {
      const std::optional<Formula>& extent = dimensions[i].extent;
      if (extent && extent->op == Formula::Op::constant)
        size[i] = dimensions[i].extent_is_required ? extent->value : std::max(size[i], extent->value);
    }
    return size;
  }
  /// The index of dimension `d` in a Size.
  int position(int d) const {
    if (is_attention) return 3 - d;
    return !is_product ? d : d == 3 ? 0 : rank - (d == 2 ? 1 : 2 + d);
  }
  /// Whether a dimension is a channel or a batch, and so usually has a small extent.
  bool is_short(int d) const { return d >= (is_product ? 3 : 2); }
  double max_volume() const { return is_product || is_attention ? 0x1p29 : 0x1p24; }
};

double volume_of(const Size& size) { return std::accumulate(size.begin(), size.end(), 1.0, std::multiplies()); }

/// How much smaller than the input the first output is along a dimension, as under a stencil that does not pad.
std::int64_t margin_of(const PipelineInterface& pipeline, const ProblemShape& problem, int d) {
  const Signature& arguments = pipeline.signature;
  const Argument& output = *std::ranges::find(arguments, Argument::Kind::output, &Argument::kind);
  if (problem.is_product || problem.is_short(d) || d >= std::ssize(output.dimensions)) return 0;
  const auto margin_at = [&](std::int64_t extent) {
    Size size(std::min(problem.rank, 2), extent);
    size.resize(problem.rank, 3);
    const Shapes inputs = choose_shapes(pipeline, {.size = problem.constrained(size), .sizes_outputs = true}).shapes;
    return extent - extents_of(output, infer_output_shapes(arguments, inputs, {}, {}).at(output.name))[d];
  };
  try {
    const std::int64_t margin = margin_at(1024);
    return margin > 0 && margin == margin_at(2048) ? margin : 0;
  } catch (const Error&) {
    return 0;
  }
}

/// The dimension that a loop steps along, and by how much.
struct LoopStride {
  int dimension = 0;
  std::int64_t step = 1;
};

/// The algorithm's loops before any directive, by name.
std::map<std::string, LoopStride> first_loops(const Algorithm& algorithm, const ProblemShape& problem) {
  std::map<std::string, LoopStride> loops;
  const std::vector<FuncDescription> funcs = describe_funcs(algorithm);
  for (const FuncDescription& func : std::views::reverse(funcs)) {
    for (int d = 0; d < std::ssize(func.vars); ++d) {
      loops.try_emplace(func.vars[d], LoopStride{problem.is_product && d >= 2 ? 3 : d});
    }
    for (const std::vector<std::string>& update : func.updates) {
      for (int d = 0; d < std::ssize(update); ++d) loops.try_emplace(update[d], LoopStride{problem.is_product ? 2 : d});
    }
  }
  return loops;
}

struct Split {
  Term var, outer, inner, factor;
};

std::vector<Split> splits_in(const NamedArguments& arguments) {
  const auto get = [&](const std::string& name, const Term& otherwise = {}) {
    return arguments.contains(name) ? arguments.at(name) : otherwise;
  };
  std::vector<Split> splits;
  if (arguments.contains("factor")) splits = {{get("var"), get("outer", get("var")), get("inner"), get("factor")}};
  for (const std::string axis : {"x", "y", "z"}) {
    if (!arguments.contains(axis + "_factor")) continue;
    splits.push_back({get(axis), get(axis + "o", get(axis)), get(axis + "i"), get(axis + "_factor")});
  }
  const Term vars = get("vars"), outers = get("outers", vars), inners = get("inners"), factors = get("factors");
  for (std::size_t i = 0; i < factors.operands.size(); ++i) {
    splits.push_back({vars.operands.at(i), outers.operands.at(i), inners.operands.at(i), factors.operands[i]});
  }
  return splits;
}

void add_constants(const Term& term, Extents& extents) {
  if (term.kind == Term::Kind::integer && term.integer > 1 && term.integer <= max_tile) extents.insert(term.integer);
  for (const Term& operand : term.operands) add_constants(operand, extents);
}

/// Returns, for each dimension, the extents at which the schedule's behaviour changes. It assumes that every Func's
/// dimensions line up with the problem's. Where they do not, the only harm is a size that tests less.
std::vector<Extents> tiles_of(const Algorithm& algorithm, const Schedule& schedule, const ProblemShape& problem) {
  const std::map<std::string, LoopStride> first = first_loops(algorithm, problem);
  std::map<std::string, std::map<std::string, LoopStride>> stages;
  std::vector<Extents> tiles(std::max(problem.rank, 1));
  const auto along = [&](int d) -> Extents& { return tiles[std::min<std::size_t>(d, tiles.size() - 1)]; };
  for (const Directive& directive : schedule.directives) {
    const NamedArguments arguments = match_arguments(directive);
    std::map<std::string, LoopStride>& loops = stages.try_emplace(to_string(directive.subject), first).first->second;
    for (const Split& split : splits_in(arguments)) {
      const LoopStride old = loops[split.var.text];
      const std::int64_t step = std::min(old.step * std::max<std::int64_t>(split.factor.integer, 1), max_tile);
      loops[split.inner.text] = old;
      loops[split.outer.text] = {old.dimension, step};
      if (step > 1) along(old.dimension).insert(step);
    }
    if (directive.name == "fuse") loops[arguments.at("fused").text] = loops[arguments.at("inner").text];
    if (directive.name == "rename") loops[arguments.at("name").text] = loops[arguments.at("var").text];
    if (directive.name == "specialize" || directive.name == "rfactor") stages[directive.result] = loops;
    if (arguments.contains("modulus")) {
      add_constants(arguments.at("modulus"), along(loops[arguments.at("var").text].dimension));
    }
    if (arguments.contains("condition")) {
      for (const int d : {0, 1}) add_constants(arguments.at("condition"), along(d));
    }
  }
  return tiles;
}

/// The extents that bounds, constraints and requirements name.
Extents named_extents(const Algorithm& algorithm, const Schedule& schedule, const Signature& signature) {
  Extents extents;
  for (const ir::Stmt& requirement : algorithm.state().graph.requirements) {
    for_each_node<ir::IntImm>(*requirement.as<ir::AssertStmt>()->condition.get(), [&](const ir::IntImm* constant) {
      if (constant->value > 0 && constant->value <= max_tile) extents.insert(constant->value);
    });
  }
  for (const Directive& directive : schedule.directives) {
    const NamedArguments arguments = match_arguments(directive);
    if (arguments.contains("extent")) add_constants(arguments.at("extent"), extents);
  }
  const std::function<void(const Formula&)> add = [&](const Formula& formula) {
    if (formula.op == Formula::Op::constant && formula.value > 0) extents.insert(formula.value);
    std::ranges::for_each(formula.operands, add);
  };
  for (const Argument& argument : signature) {
    for (const Dimension& dimension : argument.dimensions) {
      if (dimension.extent) add(*dimension.extent);
    }
  }
  return extents;
}

/// Sizes with query and key lengths just around every tile size, and with several ratios of query heads to key heads.
std::vector<Size> attention_sizes(const Schedule& schedule, const std::vector<Extents>& tiles) {
  Extents lengths;
  for (const Extents& extents : tiles) lengths.insert(extents.begin(), extents.upper_bound(512));
  std::array<std::int64_t, 4> head_sizes = {1, 5, 24, 67};
  for (const Directive& directive : schedule.directives) {
    if (directive.name != "flash_attention") continue;
    head_sizes = {16, 40, 64, 128};
    lengths.insert({64, 128});  // The tiles that flash_attention chooses by default.
    for (const auto& [name, term] : match_arguments(directive)) add_constants(term, lengths);
  }
  if (lengths.empty()) lengths = {8};
  while (lengths.size() > max_tiles_in_a_dimension) lengths.erase(lengths.begin());
  const auto [tiny, small, middling, large] = head_sizes;
  const std::int64_t tile = *lengths.rbegin();
  std::vector<Size> sizes = {{1, 1, 1, tiny, 1, 1}, {2, 2, 5, small, 1, 3}, {2, 6, 2, middling, 3, 13}};
  for (const std::int64_t length : lengths) {
    sizes.push_back({1, 2, length - 1, middling, 2, length + 1});
    sizes.push_back({1, 2, length + 1, large, 1, length - 1});
  }
  sizes.push_back({1, 2, tile, 64, 2, tile});
  sizes.push_back({1, 1, 2 * tile + 3, small, 1, 1});
  sizes.push_back({2, 4, 1, large, 2, 4 * tile + 3});
  sizes.push_back({2, 4, 2 * tile + 3, large, 2, 3 * tile + 5});
  return sizes;
}

}  // namespace

std::vector<Size> awkward_sizes(const PipelineInterface& pipeline, const Schedule& schedule) {
  const ProblemShape problem(pipeline);
  std::vector<Extents> tiles = tiles_of(*pipeline.algorithm, schedule, problem);
  for (Extents& extents : tiles) extents.erase(extents.upper_bound(1 << 16), extents.end());
  if (problem.is_attention) return attention_sizes(schedule, tiles);
  Size margins(problem.rank);
  for (int d = 0; d < problem.rank; ++d) margins[problem.position(d)] = margin_of(pipeline, problem, d);
  std::vector<Size> sizes;
  const auto add = [&](const std::function<std::int64_t(int)>& extent) {
    Size size = margins;
    for (int d = 0; d < problem.rank; ++d) size[problem.position(d)] += std::max<std::int64_t>(extent(d), 1);
    size = problem.constrained(size);
    const bool fits = volume_of(size) <= problem.max_volume();
    if (fits && std::ranges::count(sizes, size) == 0) sizes.push_back(size);
    return fits;
  };
  // The i-th largest tile of a dimension, wrapping around after the smallest.
  const auto tile = [&](int d, std::size_t i) {
    if (tiles[d].empty()) return std::int64_t{problem.is_short(d) ? 2 : 4};
    return *std::next(tiles[d].rbegin(), static_cast<std::ptrdiff_t>(i % tiles[d].size()));
  };
  const auto large = [&](int d) {
    const std::int64_t least = problem.is_short(d) ? 3 : 37 - 8 * d;
    return tiles[d].empty() ? least : std::max(least, 2 * tile(d, 0) + 3);
  };

  add([](int) { return 1; });
  add([&](int d) { return problem.is_short(d) ? 2 : std::array{3, 5, 2}[d]; });
  add([&](int d) { return problem.is_short(d) ? 1 : std::array{13, 2, 7}[d]; });
  const std::size_t most = std::ranges::max(tiles, {}, &Extents::size).size();
  for (std::size_t i = 0; i < std::min(most, max_tiles_in_a_dimension); ++i) {
    for (const int offset : {-1, 1}) add([&](int d) { return tile(d, i) + offset; });
  }
  add([&](int d) { return tile(d, 0); });
  for (int only = 0; only < problem.rank && !problem.is_short(only); ++only) {
    add([&](int d) { return d == only ? large(d) : 1; });
  }
  // Flash attention over operands whose rank is not 4 also gets head sizes that its fast kernel takes: multiples of 8.
  if (std::ranges::count(schedule.directives, "flash_attention", &Directive::name) > 0) {
    for (const auto& extents : {std::array{40, 63}, {64, 129}, {128, 259}}) {
      add([&](int d) { return problem.is_short(d) ? 2 : extents.at(d % 2); });
    }
  }
  if (!add(large)) add([&](int d) { return problem.is_short(d) ? 1 : tile(d, 0) + 1; });
  std::ranges::stable_sort(sizes, {}, volume_of);
  return sizes;
}

std::vector<Size> nearby_sizes(const PipelineInterface& pipeline, const Schedule& schedule, const Signature& signature,
                               const Size& size) {
  const ProblemShape problem(pipeline);
  const std::vector<Extents> tiles = tiles_of(*pipeline.algorithm, schedule, problem);
  const Extents named = named_extents(*pipeline.algorithm, schedule, signature);
  const auto distance = [&](const Size& other) {
    double sum = 0;
    for (std::size_t i = 0; i < size.size(); ++i) sum += std::abs(std::log(1.0 * other[i] / size[i]));
    return sum;
  };
  Size usual = size;
  for (int i = 0; i < problem.rank; ++i) usual[i] = problem.dimensions[i].estimate.value_or(size[i]);
  std::vector<Size> sizes = {size}, around_usual;
  // Keeps the nearest of the sizes that differ from one of `from` at this position.
  const auto varied = [&](const std::vector<Size>& from, int position, const Extents& extents) {
    std::set<std::pair<double, Size>> found;
    for (Size next : from) {
      for (const std::int64_t extent : extents) {
        next[position] = extent;
        if ((volume_of(next) <= problem.max_volume() || next == usual) && next == problem.constrained(next))
          found.emplace(distance(next), next);
      }
    }
    std::vector<Size> nearest;
    for (auto entry = found.begin(); entry != found.end() && nearest.size() < max_nearby; ++entry)
      nearest.push_back(entry->second);
    return nearest;
  };
  for (int d = 0; d < problem.rank; ++d) {
    const int position = problem.position(d);
    const std::int64_t margin = margin_of(pipeline, problem, d), wanted = size[position] - margin;
    Extents extents = {1, size[position], usual[position]}, units = named;
    for (const int more : problem.is_short(d) ? std::vector{1, 2, 3} : std::vector{16, 128, 1024})
      extents.insert(size[position] + more);
    if (d < 2 && problem.rank > 1) extents.insert(size[problem.position(1 - d)]);  // A square.
    std::int64_t common = 1;
    for (const std::int64_t tile : tiles[d]) units.insert({tile, common = std::min(std::lcm(common, tile), max_tile)});
    for (const std::int64_t unit : units) {
      const std::int64_t rounded = (wanted + unit - 1) / unit * unit;
      if (named.contains(unit)) extents.insert({unit, unit + margin, (size[position] + unit - 1) / unit * unit});
      extents.insert(rounded + margin);
      if (!problem.is_short(d)) extents.insert({rounded + unit + margin, rounded + 2 * unit + margin});
    }
    sizes = varied(sizes, position, extents);
    extents.insert({usual[position] + size[position], 2 * usual[position]});
    std::ranges::copy(varied({usual}, position, extents), std::back_inserter(around_usual));
  }
  std::ranges::stable_sort(around_usual, {}, distance);
  sizes.insert(sizes.end(), around_usual.begin(), around_usual.end());
  std::erase(sizes, size);
  return sizes;
}

bool is_named_size(const PipelineInterface& pipeline, const Schedule& schedule, const Signature& signature,
                   const Size& size) {
  const ProblemShape problem(pipeline);
  const Extents named = named_extents(*pipeline.algorithm, schedule, signature);
  for (int d = 0; d < problem.rank && !problem.is_short(d); ++d) {
    const std::int64_t extent = size[problem.position(d)];
    if (!named.contains(extent) && !named.contains(extent - margin_of(pipeline, problem, d))) return false;
  }
  return true;
}

}  // namespace weft
