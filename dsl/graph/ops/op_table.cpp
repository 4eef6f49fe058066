#include "dsl/graph/ops/op_table.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <limits>
#include <mutex>
#include <numbers>
#include <unordered_map>

#include "dsl/graph/ir/node.h"
#include "dsl/graph/ops/ops.h"
#include "generators/ops/activations.h"
#include "generators/ops/pointwise.h"
#include "runtime/support/diagnostic.h"
#include "runtime/support/fail.h"

namespace weft::graph {
namespace {

using Halide::Expr;
using Exprs = std::vector<Expr>;
using Names = std::vector<std::string>;

constexpr std::size_t any_number = std::numeric_limits<std::size_t>::max();

Op row(const char* name, OpKind kind, std::pair<std::size_t, std::size_t> inputs, Names attributes, Rule* infer,
       Reference* interpret, Expansion* expand = nullptr) {
  return {.name = name,
          .kind = kind,
          .infer = infer,
          .interpret = interpret,
          .expand = expand,
          .min_inputs = inputs.first,
          .max_inputs = inputs.second,
          .attributes = std::move(attributes)};
}

Op pointwise_row(const char* name, Typing typing, std::size_t inputs, Expr (*definition)(const Exprs&),
                 Arithmetic arithmetic) {
  return {.name = name,
          .infer = [typing](const Types& types, Attributes& attrs) { return infer_pointwise(typing, types, attrs); },
          .interpret = [=](const TensorList& in, const TensorList& out,
                           const Attributes&) { interpret_pointwise(typing, arithmetic, in, out[0]); },
          .pointwise = definition,
          .min_inputs = inputs,
          .max_inputs = inputs,
          .attributes = typing == Typing::cast ? Names{"type"} : Names{},
          .typing = typing};
}

/// A row from an op's definition in generators/ops and its reference, a function with no captures.
template <Expr (*definition)(const Expr&), class Function>
Op unary(const char* name, Typing typing, Function /*reference*/) {
  Arithmetic arithmetic = {[](double x, double, double) -> double { return Function{}(x); }};
  if constexpr (std::is_same_v<decltype(Function{}(Whole{})), Whole>) {
    arithmetic.whole = [](Whole x, Whole, Whole) { return Function{}(x); };
  }
  return pointwise_row(name, typing, 1, [](const Exprs& x) { return definition(x[0]); }, arithmetic);
}

template <Expr (*definition)(const Expr&, const Expr&), class Function>
Op binary(const char* name, Typing typing, Function /*reference*/) {
  Arithmetic arithmetic = {[](double a, double b, double) -> double { return Function{}(a, b); }};
  if constexpr (!std::is_same_v<decltype(Function{}(Whole{}, Whole{})), double>) {
    arithmetic.whole = [](Whole a, Whole b, Whole) -> Whole { return Function{}(a, b); };
  }
  return pointwise_row(name, typing, 2, [](const Exprs& x) { return definition(x[0], x[1]); }, arithmetic);
}

Expr identity(const Expr& x) { return x; }

struct Product {
  double operator()(double a, double b) const { return a * b; }
  /// The low 64 bits, since a whole product of two u64 may not fit.
  Whole operator()(Whole a, Whole b) const {
    return Whole{static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b)};
  }
};

struct Maximum {
  double operator()(double a, double b) const { return max_or_nan(a, b); }
  Whole operator()(Whole a, Whole b) const { return std::max(a, b); }
};

constexpr auto choose = [](auto condition, auto a, auto b) { return condition != 0 ? a : b; };

const std::vector<Op>& table() {
  using enum OpKind;
  static const std::vector<Op> rows = {
      row("constant", constant, {0, 0}, {"value", "type"}, infer_constant, interpret_constant),

      binary<ops::add>("add", Typing::promoted, std::plus<>()),
      binary<ops::sub>("sub", Typing::numeric, std::minus<>()),
      binary<ops::mul>("mul", Typing::promoted, Product()),
      binary<ops::div>("div", Typing::floating, std::divides<double>()),
      binary<ops::max>("max", Typing::promoted, Maximum()),
      binary<ops::eq>("eq", Typing::comparison, std::equal_to<>()),
      binary<ops::ne>("ne", Typing::comparison, std::not_equal_to<>()),
      binary<ops::lt>("lt", Typing::comparison, std::less<>()),
      binary<ops::le>("le", Typing::comparison, std::less_equal<>()),
      binary<ops::gt>("gt", Typing::comparison, std::greater<>()),
      binary<ops::ge>("ge", Typing::comparison, std::greater_equal<>()),
      unary<ops::neg>("neg", Typing::numeric, std::negate<>()),
      unary<ops::exp>("exp", Typing::floating, [](double x) { return std::exp(x); }),
      unary<ops::sqrt>("sqrt", Typing::floating, [](double x) { return std::sqrt(x); }),
      unary<ops::rsqrt>("rsqrt", Typing::floating, [](double x) { return 1 / std::sqrt(x); }),
      unary<ops::erf>("erf", Typing::floating, [](double x) { return std::erf(x); }),
      unary<ops::tanh>("tanh", Typing::floating, [](double x) { return std::tanh(x); }),
      unary<ops::sin>("sin", Typing::floating, [](double x) { return std::sin(x); }),
      unary<ops::cos>("cos", Typing::floating, [](double x) { return std::cos(x); }),
      unary<ops::relu>("relu", Typing::numeric, [](auto x) { return x < 0 ? 0 : x; }),
      unary<ops::gelu>("gelu", Typing::floating, [](double x) { return x / 2 * std::erfc(-x / std::numbers::sqrt2); }),
      unary<ops::silu>("silu", Typing::floating, [](double x) { return x / (1 + std::exp(-x)); }),
      unary<identity>("cast", Typing::cast, [](double x) { return x; }),
      pointwise_row("select", Typing::select, 3, [](const Exprs& x) { return ops::select(x[0], x[1], x[2]); },
                    {choose, choose}),

      row("sum", reduction, {1, 1}, {"axes", "keepdims", "initial"}, infer_sum, interpret_sum),
      row("mean", reduction, {1, 1}, {"axes", "keepdims"}, infer_mean, interpret_mean),
      row("reduce_max", reduction, {1, 1}, {"axes", "keepdims", "initial"}, infer_reduce_max, interpret_reduce_max),
      row("matmul", matmul, {2, 2}, {"type"}, infer_matmul, interpret_matmul),

      row("reshape", view, {1, 1}, {"shape"}, infer_reshape, interpret_reshape),
      row("transpose", view, {1, 1}, {"perm", "dim0", "dim1"}, infer_transpose, interpret_transpose),
      row("slice", view, {1, 1}, {"axis", "start", "stop", "step"}, infer_slice, interpret_slice),
      row("split", view, {1, 1}, {"axis", "sizes", "parts"}, infer_split, interpret_split),

      row("concat", indexed, {1, any_number}, {"axis"}, infer_concat, interpret_concat),
      row("gather", indexed, {2, 2}, {"axis", "dim"}, infer_gather, interpret_gather),
      row("rot_pairs", indexed, {1, 1}, {}, infer_rot_pairs, interpret_rot_pairs),
      row("causal_mask", indexed, {1, 1}, {"fill", "hidden"}, infer_causal_mask, interpret_causal_mask),
      row("write_rows", indexed, {3, 3}, {}, infer_write_rows, interpret_write_rows),

      row("softmax", composite, {1, 1}, {"axis"}, infer_softmax, interpret_softmax, expand_softmax),
      row("rms_norm", composite, {1, 2}, {"eps", "axis"}, infer_norm, interpret_rms_norm, expand_rms_norm),
      row("layer_norm", composite, {1, 3}, {"eps", "axis"}, infer_norm, interpret_layer_norm, expand_layer_norm),
      row("flash_attn", composite, {3, 4}, {"causal", "scale", "hidden", "fill", "is_causal"}, infer_flash_attn,
          interpret_flash_attn, expand_flash_attn),
  };
  return rows;
}

const Op* find_builtin(const std::string& name) {
  static const auto by_name = [] {
    std::unordered_map<std::string, const Op*> index;
    for (const Op& op : table()) index.emplace(op.name, &op);
    return index;
  }();
  const auto found = by_name.find(name);
  return found == by_name.end() ? nullptr : found->second;
}

/// Programs could register these names before they were built in, so their ops still come first.
bool may_be_replaced(const std::string& name) { return name == "sin" || name == "cos" || name == "write_rows"; }

struct Registry {
  struct Entry {
    CustomOp custom;
    Op op;
  };
  std::mutex mutex;
  std::map<std::string, Entry> entries;
};

Registry& registry() {
  static Registry instance;
  return instance;
}

std::string suggest_op(const std::string& name, const Names& names) {
  if (name == "scaled_dot_product_attention") {
    return "use flash_attn, but mind that its causal aligns the last query with the last key, and PyTorch's the first "
           "with the first";
  }
  // `suggest` cuts a long list short, so only its guess is kept.
  const std::string hint = suggest(name, names, "ops");
  return fmt::format("{}the ops are {}", hint.substr(0, hint.find("the ops are")), fmt::join(names, ", "));
}

}  // namespace

std::vector<std::string> builtin_op_names() {
  Names names;
  for (const Op& op : table()) names.push_back(op.name);
  return names;
}

bool is_builtin_op(const std::string& name) { return find_builtin(usual_op_name(name)) != nullptr; }

const Op& op_named(const std::string& name) {
  const Op* builtin = find_builtin(name);
  if (builtin && !may_be_replaced(name)) return *builtin;
  const std::lock_guard lock(registry().mutex);
  if (const auto found = registry().entries.find(name); found != registry().entries.end()) return found->second.op;
  if (builtin) return *builtin;
  Names names = builtin_op_names();
  for (const auto& [registered, entry] : registry().entries) names.push_back(registered);
  throw Error(Error::bad_graph, fmt::format("unknown op {}", shown(name)), suggest_op(name, names));
}

std::vector<int> axes_attr(const Node& node, const std::string& name) {
  const Shape axes = evaluate(attr<Dims>(node, name), {});
  return {axes.begin(), axes.end()};
}

}  // namespace weft::graph

void weft::register_op(const std::string& name, CustomOp op) {
  using namespace graph;
  if (shown(name) != name)
    fail(Error::bad_graph, "cannot register the op {}: a name takes only letters, digits, _ and .", shown(name));
  if (!op.infer || !op.run) fail(Error::bad_graph, "cannot register the op {}: it needs both infer and run", name);
  if (is_builtin_op(name) && !may_be_replaced(name))
    fail(Error::bad_graph, "cannot register the op {}: it is built in", name);

  const std::lock_guard lock(registry().mutex);
  const auto [place, is_new] = registry().entries.try_emplace(name);
  if (!is_new) fail(Error::bad_graph, "cannot register the op {}: it is registered already", name);
  auto& [custom, entry] = place->second;
  custom = std::move(op);
  entry = {.name = name,
           .kind = OpKind::custom,
           .infer = std::cref(custom.infer),
           .interpret = std::cref(custom.run),
           .custom = &custom};
}
