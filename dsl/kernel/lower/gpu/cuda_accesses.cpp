#include "dsl/kernel/lower/gpu/cuda_accesses.h"

#include <set>

namespace weft {
namespace {

constexpr int group = 4;

class AccessResizer : public ir::IRMutator {
 public:
  explicit AccessResizer(const ir::Stmt& kernel) {
    for_each_node<ir::Store>(kernel, [&](const ir::Store* store) { written_.insert(store->name); });
    for_each_node<ir::Allocate>(kernel, [&](const ir::Allocate* allocate) {
      const Halide::MemoryType memory = allocate->memory_type;
      if (memory != Halide::MemoryType::GPUShared && memory != Halide::MemoryType::Heap)
        thread_private_.insert(allocate->name);
    });
  }

 private:
  using ir::IRMutator::visit;

  template <class Access>
  bool is_private_vector(const Access* access) const {
    const auto* ramp = access->index.template as<ir::Ramp>();
    return thread_private_.contains(access->name) && ramp && ramp->base.type().is_scalar() &&
           ir::is_const_one(access->predicate);
  }

  /// The elements in 16 bytes, if an access is a whole number of aligned pieces of that size, or else 0.
  template <class Access>
  static int lanes_of_wide(const Access* access, const Halide::Type& type) {
    const auto* ramp = access->index.template as<ir::Ramp>();
    const int lanes = 16 / type.bytes();
    const bool is_wide = ramp && ir::is_const_one(ramp->stride) && ir::is_const_one(access->predicate) &&
                         !type.is_bool() && access->param.defined() && access->param.host_alignment() % 16 == 0 &&
                         type.lanes() % lanes == 0 && access->alignment.modulus % lanes == 0 &&
                         access->alignment.remainder % lanes == 0;
    return is_wide ? lanes : 0;
  }

  /// The index of four words that start at this element.
  static Expr words_at(const Expr& element, int lanes) {
    return ir::Ramp::make(ir::simplify(element / lanes) * group, ir::make_one(element.type()), group);
  }

  Expr visit(const ir::Load* load) override {
    if (is_private_vector(load)) {
      std::vector<Expr> lanes;
      lanes.reserve(load->type.lanes());
      for (int lane = 0; lane < load->type.lanes(); ++lane) {
        lanes.push_back(ir::Load::make(load->type.element_of(), load->name, ir::extract_lane(load->index, lane), {}, {},
                                       ir::const_true(), {}));
      }
      return ir::Shuffle::make_concat(lanes);
    }
    const auto* ramp = load->index.as<ir::Ramp>();
    if (const int lanes = lanes_of_wide(load, load->type); lanes > 0 && load->type.bits() < 32) {
      std::vector<Expr> pieces;
      for (int start = 0; start < load->type.lanes(); start += lanes) {
        const Expr words =
            ir::Load::make(Halide::UInt(32, group), load->name, words_at(mutate(ramp->base) + start, lanes),
                           load->image, load->param, ir::const_true(group), {group, 0});
        pieces.push_back(ir::Reinterpret::make(load->type.with_lanes(lanes), words));
      }
      return ir::Shuffle::make_concat(pieces);
    }
    const bool adjacent = load->type.is_scalar() || (ramp && ir::is_const_one(ramp->stride));
    const bool aligned = load->param.defined() && !written_.contains(load->name) &&
                         load->param.host_alignment() % 16 == 0 && load->alignment.modulus % group == 0;
    if (!adjacent || !aligned || load->type.bits() != 32 || !ir::is_const_one(load->predicate)) {
      return ir::IRMutator::visit(load);
    }
    const int place = static_cast<int>(ir::mod_imp<std::int64_t>(load->alignment.remainder, group));
    const Expr first = mutate(ramp ? ramp->base : load->index);
    std::vector<Expr> groups;
    for (int start = -place; start < load->type.lanes(); start += group) {
      const Expr index = ir::Ramp::make(ir::simplify(first + start), ir::make_one(first.type()), group);
      groups.push_back(ir::Load::make(load->type.with_lanes(group), load->name, index, load->image, load->param,
                                      ir::const_true(group), {group, 0}));
    }
    return ir::Shuffle::make_slice(ir::Shuffle::make_concat(groups), place, 1, load->type.lanes());
  }

  ir::Stmt visit(const ir::Store* store) override {
    const Halide::Type type = store->value.type();
    const int wide = type.bits() < 32 || type.lanes() > group ? lanes_of_wide(store, type) : 0;
    if (!is_private_vector(store) && wide == 0) return ir::IRMutator::visit(store);
    const std::string name = ir::unique_name('t');
    const Expr value = ir::Variable::make(store->value.type(), name);
    std::vector<ir::Stmt> lanes;
    lanes.reserve(value.type().lanes());
    for (int start = 0; wide > 0 && start < value.type().lanes(); start += wide) {
      const Expr words = ir::Reinterpret::make(Halide::UInt(32, group), ir::Shuffle::make_slice(value, start, 1, wide));
      lanes.push_back(ir::Store::make(store->name, words,
                                      words_at(mutate(store->index.as<ir::Ramp>()->base) + start, wide), store->param,
                                      ir::const_true(group), {group, 0}));
    }
    for (int lane = 0; wide == 0 && lane < value.type().lanes(); ++lane) {
      lanes.push_back(ir::Store::make(store->name, ir::Shuffle::make_extract_element(value, lane),
                                      ir::extract_lane(store->index, lane), {}, ir::const_true(), {}));
    }
    return ir::LetStmt::make(name, mutate(store->value), ir::Block::make(lanes));
  }

  std::set<std::string> written_;
  std::set<std::string> thread_private_;
};

}  // namespace

ir::Stmt resize_cuda_accesses(const ir::Stmt& kernel) { return AccessResizer(kernel).mutate(kernel); }

}  // namespace weft
