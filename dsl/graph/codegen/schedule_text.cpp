#include "dsl/graph/codegen/schedule_text.h"

#include <algorithm>

#include "dsl/graph/ir/extents.h"

namespace weft::fusion {

std::vector<Loop> Loops::all() const {
  std::vector<Loop> loops = within;
  loops.insert(loops.end(), rows.begin(), rows.end());
  return loops;
}

Loops loops_of(const Body& body) {
  Loops loops;
  std::size_t dimension = 0;
  for (const int axis : non_unit_axes(body.shape)) {
    const bool is_row = body.row_axes ? body.row_axes->contains(axis) : dimension > 0;
    (is_row ? loops.rows : loops.within).push_back({var_name(dimension++), body.shape[axis], axis});
  }
  if (body.has_spare_dimension()) (body.row_axes ? loops.rows : loops.within).push_back({var_name(dimension), 1, -1});
  return loops;
}

std::vector<Loop> loops_of(const Dims& shape) {
  std::vector<Loop> loops;
  for (const int axis : non_unit_axes(shape)) loops.push_back({var_name(loops.size()), shape[axis], axis});
  return loops;
}

std::vector<Loop> loops_of(const BlockedScan& scan, const BlockedScan::Level& level) {
  std::vector<Loop> loops = loops_of(scan.shape);
  loops[scan.dimension].extent = level.run;
  if (!is_unit(level.chunks)) loops.insert(loops.begin() + scan.dimension + 1, {"chunk", level.chunks, scan.axis});
  return loops;
}

double size_of(const std::vector<Loop>& loops) {
  double size = 1;
  for (const Loop& loop : loops) size *= std::max(1.0, typical(loop.extent));
  return size;
}

std::vector<std::string> vars_of(const std::vector<Loop>& loops) {
  std::vector<std::string> vars;
  for (const Loop& loop : loops) vars.push_back(loop.var);
  return vars;
}

Chain reorder(const std::vector<std::string>& vars) { return vars.size() < 2 ? Chain() : Chain().add("reorder", vars); }

Chain fuse_into(const std::string& name, const std::vector<std::string>& vars) {
  Chain calls;
  if (vars.size() == 1 && vars[0] != name) calls.add("rename", vars[0], name);
  for (std::size_t i = 1; i < vars.size(); ++i) calls.add("fuse", i == 1 ? vars[0] : name, vars[i], name);
  return calls;
}

void for_outputs(ScheduleWriter& out, const Body& body, const Chain& calls, const std::string& innermost) {
  std::vector<std::string> names;
  for (const Body::Output& output : body.outputs) names.push_back(output.name);
  out.on_each("f", names).add(calls);
  for (std::size_t i = 1; i < names.size(); ++i) out.on(names[i]).add("compute_with", names[0], innermost);
}

std::vector<const Body::Value*> row_values(const Body& body) {
  const auto is_row_value = [&](const Body::Value& value) {
    return !value.access.patterns.empty() && value.access.followed_axes() == body.row_axes;
  };
  std::set<int> chosen;
  for (const Body::Value& user : body.values) {
    if (is_row_value(user) && user.lanes == 0) continue;
    for (const int input : user.inputs) {
      if (is_row_value(body.values[input])) chosen.insert(input);
    }
  }
  std::vector<const Body::Value*> values;
  for (const int index : chosen) values.push_back(&body.values[index]);
  return values;
}

std::vector<std::string> reduction_vars(const Body::Value& reduction) {
  std::vector<std::string> vars = {"r.x", "r.y", "r.z", "r.w"};
  vars.resize(reduction.reduced > vars.size() ? 0 : reduction.reduced);
  return vars;
}

std::vector<const Body::Value*> sibling_reductions(const Body& body) {
  std::vector<const Body::Value*> pair;
  std::vector<bool> needs_one;
  for (const Body::Value& value : body.values) {
    const bool reads_one = std::ranges::any_of(value.inputs, [&](int input) { return needs_one[input]; });
    const bool is_one = value.lanes > 1 && !non_unit_axes(value.type.shape).empty();
    if (is_one && reads_one) return {};
    if (is_one) pair.push_back(&value);
    needs_one.push_back(is_one || reads_one);
  }
  const auto terms = [&](int i) { return body.values[pair[i]->inputs[0]].type.shape; };
  const bool are_siblings = pair.size() == 2 && terms(0) == terms(1) && pair[0]->type == pair[1]->type &&
                            pair[0]->access.axes == pair[1]->access.axes && non_unit_axes(terms(0)).size() == 2;
  return are_siblings ? pair : std::vector<const Body::Value*>();
}

std::vector<const Body::Value*> matmuls_of(const Body& body) {
  std::vector<const Body::Value*> matmuls;
  for (const Body::Value& value : body.values) {
    if (value.is(graph::OpKind::matmul)) matmuls.push_back(&value);
  }
  return matmuls;
}

}  // namespace weft::fusion
