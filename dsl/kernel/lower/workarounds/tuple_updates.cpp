#include "dsl/kernel/lower/workarounds/tuple_updates.h"

#include <map>

namespace weft {
namespace {

using ir::Call;

/// One read of each element of `func` that lies in a call's arguments.
std::map<int, const Call*> hidden_reads(const Expr& flat, const std::string& func) {
  std::map<int, const Call*> reads;
  struct Finder : ir::IRGraphVisitor {
    std::function<void(const Call*)> found;
    using ir::IRGraphVisitor::visit;
    void visit(const Call* outermost) override {
      for (const Expr& argument : outermost->args) for_each_node<Call>(*argument.get(), found);
    }
  } finder;
  finder.found = [&](const Call* call) {
    if (call->call_type == Call::Halide && call->name == func) reads.emplace(call->value_index, call);
  };
  flat.accept(&finder);
  return reads;
}

void expose(ir::Definition update, const std::string& func) {
  const Expr opaque_true = Call::make(Halide::Bool(), Call::strict_eq, {0.0F, 0.0F}, Call::PureIntrinsic);
  for (int element = 0; element < std::ssize(update.values()); ++element) {
    Expr& value = update.values()[element];
    const Expr flat = ir::substitute_in_all_lets(value);
    for (const auto& [other, read] : hidden_reads(flat, func)) {
      if (other == element) continue;
      const Expr twin = Call::make(read->type, func, update.args(), Call::Halide, read->func, other);
      value = ir::Select::make(opaque_true || twin == ir::make_zero(twin.type()), value, ir::make_zero(value.type()));
    }
  }
}

}  // namespace

void expose_tuple_reads(const FuncGraph& graph) {
  for (const ir::Function& func : graph.funcs) {
    if (func.outputs() == 1) continue;
    for (const ir::Definition& update : func.updates()) {
      for (const ir::Definition& branch : branches_of(update)) expose(branch, func.name());
    }
  }
}

}  // namespace weft
