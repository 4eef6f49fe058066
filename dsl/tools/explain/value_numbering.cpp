#include "dsl/tools/explain/value_numbering.h"

#include <bit>
#include <unordered_map>

#include "dsl/kernel/lower/operations.h"
#include "dsl/tools/explain/nest.h"

namespace weft {
namespace {

using Hash = std::uint64_t;
using Lets = std::unordered_map<std::string, Expr>;

/// At most this many unrolled copies are examined. The rest are assumed to share work at the same rate.
constexpr double max_copies = 64;

Hash mix(Hash a, Hash b) {
  Hash h = (a ^ (b * 0x9E3779B97F4A7C15)) + 0x632BE59BD9B4E019;
  h = (h ^ (h >> 30)) * 0xBF58476D1CE4E5B9;
  h = (h ^ (h >> 27)) * 0x94D049BB133111EB;
  return h ^ (h >> 31);
}

Hash hash_of(const std::string& name) { return mix(std::hash<std::string>()(name), 1); }

/// Value numbering by hashing. An index's hash is its value with a pseudo-random number for each variable, so x + 1 in
/// one unrolled copy gets the same number as x in the next.
class ValueNumbering : public ir::IRGraphVisitor {
 public:
  explicit ValueNumbering(const Lets& outer) : outer_(outer) {}

  /// Adds one copy of a statement, in which the unrolled loops are at these iterations.
  void add(const ir::Provide* provide, const std::map<std::string, Hash>& iterations) {
    iterations_ = &iterations;
    for (auto& known : known_) known.clear();
    Hash place = hash_of(provide->name);
    for (const Expr& arg : provide->args) place = mix(place, number(arg, /*in_index=*/true).hash);
    for (const Expr& value : provide->values) {
      number(value, /*in_index=*/false);
      stored_ += value.type().bytes();
    }
    // A later copy that reads this Func sees another value.
    versions_[provide->name] = place + versions_[provide->name];
  }

  PointCost total() const {
    PointCost sum{.bytes = stored_};
    for (const auto& [hash, cost] : costs_) {
      sum.operations += cost.operations;
      sum.bytes += cost.bytes;
    }
    return sum;
  }

 private:
  struct Number {
    Hash hash = 0;
    bool reads_data = false;
    bool varies = false;  ///< It depends on data or on a loop. Any other value is hoisted or folded, and is free.
  };

  using ir::IRGraphVisitor::include;
  void include(const Expr& operand) override { operands_->push_back(number(operand, in_index_)); }

  Number look_up(const ir::Variable* variable, bool in_index) {
    const std::string& name = variable->name;
    if (const auto known = known_[in_index].find(name); known != known_[in_index].end()) return known->second;
    Number result{.hash = hash_of(name), .varies = !variable->param.defined()};
    if (const auto let = inner_.find(name); let != inner_.end()) {
      result = number(Expr(let->second), in_index);
    } else if (const auto outer = outer_.find(name); outer != outer_.end()) {
      result = number(outer->second, /*in_index=*/true);
    }
    if (const auto unrolled = iterations_->find(name); unrolled != iterations_->end()) result.hash += unrolled->second;
    return known_[in_index][name] = result;
  }

  static Hash combine(const Expr& expr, const std::vector<Number>& operands) {
    if (const auto value = ir::as_const_int(expr)) return *value;
    if (const auto value = ir::as_const_uint(expr)) return *value;
    if (const auto value = ir::as_const_float(expr)) return std::bit_cast<Hash>(*value);
    Hash hash = mix(static_cast<Hash>(expr.node_type()), halide_type_t(expr.type()).as_u32());
    if (expr.type() == Halide::Int(32) && operands.size() == 2) {
      const Hash a = operands[0].hash, b = operands[1].hash;
      if (expr.as<ir::Add>()) return a + b;
      if (expr.as<ir::Sub>()) return a - b;
      if (expr.as<ir::Mul>()) return a * b;
      // The simplifier moves constants through min and max, so min(a + 1, b + 1) must hash like min(a, b) + 1.
      if (expr.as<ir::Min>() || expr.as<ir::Max>()) return a - b < b - a ? b + mix(hash, a - b) : a + mix(hash, b - a);
    }
    if (const auto* call = expr.as<ir::Call>()) hash = mix(hash, hash_of(call->name) + call->value_index);
    for (const Number& operand : operands) hash = mix(hash, operand.hash);
    return hash;
  }

  Number number(const Expr& expr, bool in_index) {
    if (const auto* variable = expr.as<ir::Variable>()) return look_up(variable, in_index);
    if (const auto* let = expr.as<ir::Let>()) {
      const auto forget = [&] {
        for (auto& known : known_) known.erase(let->name);
      };
      const Expr hidden = std::exchange(inner_[let->name], let->value);
      forget();
      const Number result = number(let->body, in_index);
      forget();
      inner_[let->name] = hidden;
      if (!hidden.defined()) inner_.erase(let->name);
      return result;
    }
    const auto* call = expr.as<ir::Call>();
    if (ir::Call::as_tag(expr) || is_stage_mark(call)) return number(call->args[0], in_index);

    std::vector<Number> operands;
    {
      const ir::ScopedValue<std::vector<Number>*> collect(operands_, &operands);
      const ir::ScopedValue<bool> side(in_index_, in_index || is_access(call));
      expr.accept(this);
    }
    Number result{combine(expr, operands), is_access(call), call && !call->is_pure()};
    result.varies |= result.reads_data;
    for (const Number& operand : operands) {
      result.reads_data |= operand.reads_data;
      result.varies |= operand.varies;
    }
    if (is_access(call)) {
      result.hash = mix(result.hash, versions_[call->name]);
      costs_[result.hash].bytes = call->type.bytes();
    } else if (is_operation(expr) && (in_index ? result.reads_data : result.varies)) {
      costs_[result.hash].operations = 1;
    }
    return result;
  }

  const Lets& outer_;
  Lets inner_;
  const std::map<std::string, Hash>* iterations_ = nullptr;
  std::array<std::unordered_map<std::string, Number>, 2> known_;  ///< Variables' numbers, outside and inside an index.
  std::map<std::string, Hash> versions_;
  std::vector<Number>* operands_ = nullptr;
  bool in_index_ = false;
  std::unordered_map<Hash, PointCost> costs_;
  double stored_ = 0;
};

/// Lists the combinations of iterations of the unrolled loops directly around a statement, ignoring vector loops.
std::vector<std::map<std::string, Hash>> copies_of(const NestStatement& statement) {
  std::vector<std::map<std::string, Hash>> copies(1);
  for (const NestStatement* around : statement.loops()) {
    const auto* loop = around->as<ir::For>();
    if (loop->for_type == ir::ForType::Vectorized) continue;
    if (loop->for_type != ir::ForType::Unrolled) break;
    const std::size_t before = copies.size();
    for (std::int64_t i = 1; i < around->extents[0] && copies.size() + before <= max_copies; ++i) {
      for (std::size_t j = 0; j < before; ++j) {
        copies.push_back(copies[j]);
        copies.back()[loop->name] = i;
      }
    }
  }
  return copies;
}

}  // namespace

std::map<const NestStatement*, PointCost> point_costs(const ExecutionCounts& executions) {
  std::map<const NestStatement*, PointCost> costs;
  Lets lets;
  for (const NestStatement& statement : executions.statements) {
    if (const auto* let = statement.as<ir::LetStmt>()) lets[let->name] = let->value;
    if (const auto* loop = statement.as<ir::For>()) lets.erase(loop->name);
    const auto* provide = statement.as<ir::Provide>();
    if (!provide || statement.runs == 0) continue;
    ValueNumbering numbering(lets);
    const auto copies = copies_of(statement);
    for (const auto& iterations : copies) numbering.add(provide, iterations);
    const double count = static_cast<double>(copies.size());
    costs[&statement] = {numbering.total().operations / count, numbering.total().bytes / count};
  }
  return costs;
}

}  // namespace weft
