#include "dsl/kernel/lower/workarounds/twin_outputs.h"

#include <algorithm>

namespace weft {
namespace {

using Halide::Parameter;

bool same(const Expr& a, const Expr& b) { return a.defined() == b.defined() && (!a.defined() || ir::equal(a, b)); }

bool have_same_loops(const ir::StageSchedule& a, const ir::StageSchedule& b) {
  const auto same_split = [](const ir::Split& x, const ir::Split& y) {
    return x.old_var == y.old_var && x.outer == y.outer && x.inner == y.inner && x.tail == y.tail &&
           same(x.factor, y.factor);
  };
  const auto same_loop = [](const ir::Dim& x, const ir::Dim& y) { return x.var == y.var && x.for_type == y.for_type; };
  return std::ranges::equal(a.splits(), b.splits(), same_split) && std::ranges::equal(a.dims(), b.dims(), same_loop);
}

bool is_read(const ir::Function& func, const FuncGraph& graph) {
  return std::ranges::any_of(graph.funcs, [&](const ir::Function& consumer) {
    return std::ranges::count(callees(consumer), func.name(), &ir::Function::name) > 0;
  });
}

bool hosts_others(const ir::Function& func, const FuncGraph& graph) {
  const auto is_inside = [&](const Halide::LoopLevel& level) {
    return !level.is_root() && !level.is_inlined() && level.func() == func.name();
  };
  return std::ranges::any_of(graph.funcs, [&](const ir::Function& other) {
    return is_inside(other.schedule().compute_level()) || is_inside(other.definition().schedule().fuse_level().level);
  });
}

bool is_twin(const ir::Function& child, const ir::Function& parent, const FuncGraph& graph) {
  const ir::StageSchedule& loops = child.definition().schedule();
  const Halide::LoopLevel& level = loops.fuse_level().level;
  if (level.is_inlined() || level.func() != parent.name() || level.var_name() != leaf_name(loops.dims()[0].var))
    return false;
  const auto is_plain = [&](const ir::Function& f) { return f.is_pure() && f.outputs() == 1 && !is_read(f, graph); };
  return is_plain(child) && is_plain(parent) && child.schedule().bounds().empty() && loops.prefetches().empty() &&
         !hosts_others(child, graph) && have_same_loops(loops, parent.definition().schedule()) &&
         have_same_shape(child.output_buffers()[0], parent.output_buffers()[0]);
}

void join(ScheduledGraph& scheduled, ir::Function parent, const std::vector<ir::Function>& members,
          std::map<std::string, std::string>& former) {
  std::vector<Expr> values;
  std::vector<Halide::Type> types;
  std::vector<Parameter> buffers;
  std::map<Parameter, Parameter> replacements;
  for (const ir::Function& member : members) {
    const Parameter old = member.output_buffers()[0];
    values.push_back(member.values()[0]);
    types.push_back(old.type());
    buffers.emplace_back(old.type(), true, old.dimensions(), parent.name() + "." + std::to_string(buffers.size()));
    replacements[old] = buffers.back();
    former[buffers.back().name()] = old.name();
  }
  Rewriter rename([&](const Expr& expr) -> Expr {
    const auto* field = expr.as<ir::Variable>();
    if (!field || !replacements.contains(field->param)) return {};
    const Parameter& buffer = replacements.at(field->param);
    return ir::Variable::make(field->type, buffer.name() + field->name.substr(field->param.name().size()), buffer);
  });
  for (const Parameter& from : scheduled.graph.buffers()) {
    Parameter to = replacements.contains(from) ? replacements.at(from) : from;
    to.set_host_alignment(from.host_alignment());
    for (int d = 0; d < from.dimensions(); ++d) {
      to.set_stride_constraint(d, rename.mutate(from.stride_constraint(d)));
      if (!to.same_as(from) && !to.same_as(buffers[0])) continue;  // Halide gives them the first one's shape.
      to.set_min_constraint(d, rename.mutate(from.min_constraint(d)));
      to.set_extent_constraint(d, rename.mutate(from.extent_constraint(d)));
    }
  }
  for (ir::Definition branch : branches_of(parent.definition())) branch.values() = values;
  const ir::Function before = copy_func(parent, parent.name());
  parent.update_with_deserialization(before.name(), before.name(), types, {}, Halide::AnyDims, before.args(),
                                     before.schedule(), ir::Definition(parent.definition()), {}, "", buffers, {}, "",
                                     Halide::NameMangling::Default, Halide::DeviceAPI::Host, {}, false, false, false,
                                     {}, false, true);
  FuncGraph& graph = scheduled.graph;
  std::erase_if(graph.outputs, [&](const ir::Function& output) {
    return !output.same_as(parent) && std::ranges::count(members, output.name(), &ir::Function::name) > 0;
  });
  graph.funcs = reachable_funcs(graph.outputs);
  for (ir::Function& func : graph.funcs) func.mutate(&rename);
  for (ir::Stmt& requirement : graph.requirements) requirement = rename.mutate(requirement);
}

}  // namespace

std::map<std::string, std::string> join_twin_outputs(ScheduledGraph& scheduled) {
  std::map<std::string, std::string> former;
  if (!scheduled.streamed.empty()) return former;
  const std::vector<ir::Function>& outputs = scheduled.graph.outputs;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    // Only adjacent outputs can be joined, or the order of the pipeline's arguments would change.
    std::size_t begin = i;
    std::size_t end = i + 1;
    while (begin > 0 && is_twin(outputs[begin - 1], outputs[i], scheduled.graph)) --begin;
    while (end < outputs.size() && is_twin(outputs[end], outputs[i], scheduled.graph)) ++end;
    if (end - begin == 1) continue;
    join(scheduled, outputs[i], {outputs.begin() + begin, outputs.begin() + end}, former);
    i = begin;
  }
  return former;
}

void restore_argument_names(ir::LoweredFunc& pipeline, const std::map<std::string, std::string>& former) {
  for (ir::LoweredArgument& argument : pipeline.args) {
    const auto found = former.find(argument.name);
    if (found == former.end()) continue;
    const Expr buffer = ir::Variable::make(Halide::type_of<halide_buffer_t*>(), found->second + ".buffer");
    pipeline.body = ir::LetStmt::make(argument.name + ".buffer", buffer, pipeline.body);
    argument.name = found->second;
  }
}

}  // namespace weft
