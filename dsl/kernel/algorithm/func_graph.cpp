#include "dsl/kernel/algorithm/func_graph.h"

#include <algorithm>
#include <set>

namespace weft {

const ir::Function* FuncGraph::find(const std::string& name) const {
  const auto found = std::ranges::find(funcs, name, &ir::Function::name);
  return found == funcs.end() ? nullptr : &*found;
}

bool FuncGraph::is_output(const ir::Function& func) const {
  return std::ranges::any_of(outputs, [&](const ir::Function& output) { return output.same_as(func); });
}

std::vector<Halide::Parameter> FuncGraph::buffers() const {
  std::vector<Halide::Parameter> result;
  std::ranges::copy_if(inputs, std::back_inserter(result), &Halide::Parameter::is_buffer);
  for (const ir::Function& output : outputs) std::ranges::copy(output.output_buffers(), std::back_inserter(result));
  return result;
}

namespace {

void add_once(std::vector<ir::Function>& funcs, const ir::Function& func) {
  if (std::ranges::find(funcs, func.name(), &ir::Function::name) == funcs.end()) funcs.push_back(func);
}

}  // namespace

std::vector<ir::Function> callees(const ir::Definition& definition, const std::string& self) {
  std::vector<ir::Function> result;
  for_each_node<ir::Call>(definition, [&](const ir::Call* call) {
    if (call->call_type == ir::Call::Halide && call->func.defined() && call->name != self) {
      add_once(result, ir::Function(call->func));
    }
  });
  return result;
}

std::vector<ir::Function> callees(const ir::Function& func) {
  std::vector<ir::Function> result;
  for (const ir::Definition& stage : stages_of(func)) {
    for (const ir::Function& callee : callees(stage, func.name())) add_once(result, callee);
  }
  for (const Halide::ExternFuncArgument& argument : func.extern_arguments()) {
    if (argument.is_func()) add_once(result, ir::Function(argument.func));
  }
  return result;
}

std::vector<ir::Function> reachable_funcs(const std::vector<ir::Function>& outputs) {
  std::vector<ir::Function> order;
  std::set<std::string> seen;
  const std::function<void(const ir::Function&)> visit = [&](const ir::Function& func) {
    if (!seen.insert(func.name()).second) return;
    for (const ir::Function& callee : callees(func)) visit(callee);
    order.push_back(func);
  };
  for (const ir::Function& output : outputs) visit(output);
  return order;
}

bool is_inlined(const ir::Function& func, const FuncGraph& graph) {
  return func.can_be_inlined() && func.schedule().compute_level().is_inlined() && !graph.is_output(func);
}

std::vector<ir::Definition> stages_of(const ir::Function& func) {
  std::vector<ir::Definition> stages;
  if (func.has_pure_definition()) stages.push_back(func.definition());
  stages.insert(stages.end(), func.updates().begin(), func.updates().end());
  return stages;
}

std::vector<ir::Definition> branches_of(const ir::Definition& definition) {
  std::vector<ir::Definition> branches = {definition};
  for (const ir::Specialization& specialization : definition.specializations()) {
    if (!specialization.failure_message.empty()) continue;
    std::ranges::copy(branches_of(specialization.definition), std::back_inserter(branches));
  }
  return branches;
}

std::vector<ir::Definition> definitions_of(const ir::Function& func) {
  std::vector<ir::Definition> all;
  for (const ir::Definition& stage : stages_of(func)) std::ranges::copy(branches_of(stage), back_inserter(all));
  return all;
}

const Halide::Parameter* input_read_by(const ir::Function& func) {
  const ir::Call* call = func.is_pure() ? func.is_wrapper() : nullptr;
  const bool made_for_input = call && call->param.defined() && func.name().starts_with(call->param.name() + "_im");
  return made_for_input ? &call->param : nullptr;
}

bool reads_data(const Expr& index) {
  bool found = false;
  for_each_node<ir::Call>(*index.get(), [&](const ir::Call* call) {
    found |= call->func.defined() || call->param.defined() || call->image.defined();
  });
  return found;
}

void for_each_read(const ir::Definition& definition, const std::function<void(const ir::Call*)>& visit) {
  std::vector<Expr> parts = definition.values();
  parts.insert(parts.end(), definition.args().begin(), definition.args().end());
  parts.push_back(definition.predicate());
  const Expr whole =
      ir::substitute_in_all_lets(ir::Call::make(Halide::Int(32), ir::Call::bundle, parts, ir::Call::PureIntrinsic));
  for_each_node<ir::Call>(*whole.get(), [&](const ir::Call* call) {
    if (call->call_type == ir::Call::Halide || call->call_type == ir::Call::Image) visit(call);
  });
}

bool has_gather(const FuncGraph& graph) {
  bool found = false;
  for (const ir::Function& func : graph.funcs) {
    for (const ir::Definition& stage : stages_of(func)) {
      for_each_read(stage, [&](const ir::Call* call) { found |= std::ranges::any_of(call->args, reads_data); });
    }
  }
  return found;
}

std::string leaf_name(const std::string& loop) { return loop.substr(loop.rfind('.') + 1); }

std::string spelling(const std::string& loop, const ir::Function& func) {
  std::string name = leaf_name(loop);
  if (name.ends_with("$x")) {
    const std::string domain = name.substr(0, name.size() - 2);
    bool ambiguous = func.is_pure_arg(domain);
    for (const ir::Definition& update : func.updates()) {
      for (const ir::ReductionVariable& rvar : update.schedule().rvars()) ambiguous |= rvar.var == domain + "$y";
    }
    if (!ambiguous) return domain;
  }
  std::ranges::replace(name, '$', '.');
  return name;
}

}  // namespace weft
