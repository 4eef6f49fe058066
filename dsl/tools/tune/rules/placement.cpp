#include "dsl/tools/tune/rules/placement.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace weft::tune {
namespace {

/// What a round trip through memory costs, in operations.
constexpr double memory_cost = 40;

/// Whether a reader has far fewer points than it reads along this index, as when it downsamples.
bool downsamples(const FuncNode& reader, const Index& index, const Loop& read) {
  return index.dimension >= 0 && !index.is_shift && 2 * read.extent > 3 * reader.dimensions[index.dimension].extent;
}

}  // namespace

int Usage::find(Role role) const {
  const auto found = std::ranges::find(roles, role);
  return found == roles.end() ? -1 : static_cast<int>(found - roles.begin());
}

Placer::Placer(const Outline& outline, int min_saving)
    : outline_(outline),
      min_saving_(min_saving),
      usages_(outline.nodes.size()),
      savings_(outline.nodes.size()),
      reuses_(outline.nodes.size()),
      weights_(outline.nodes.size()) {
  const std::vector<FuncNode>& nodes = outline.nodes;
  std::vector<int> readers(nodes.size());
  std::vector<bool> is_downsampled(nodes.size());
  for (int i = static_cast<int>(nodes.size()) - 1; i >= 0; --i) {
    usages_[i].roles.resize(nodes[i].dimensions.size());
    // A wrapper reads its source as often as it is read itself. A Func of which only a part is needed reads less.
    const double times = nodes[i].kind != FuncNode::Kind::func ? reuses_[i]
                         : must_be_stored(i)                   ? 1
                                                               : std::min(reuses_[i], 1.0);
    for (const Read& read : nodes[i].reads) {
      reuses_[read.node] += times * read.sites * nodes[i].points_of(read.stage) / nodes[read.node].points();
      ++readers[read.node];
      if (read.indices.size() > 1 && downsamples(nodes[i], read.indices[1], nodes[read.node].dimensions[1]))
        is_downsampled[read.node] = true;
    }
  }
  std::vector<double> costs(nodes.size(), 1);  // The operations that one read of each node costs.
  double total = 1;
  for (int i = 0; i < std::ssize(nodes); ++i) {
    if (nodes[i].kind == FuncNode::Kind::input) continue;
    double cost = nodes[i].operations;
    for (const Read& read : nodes[i].reads) cost += read.sites * costs[read.node];
    if (nodes[i].kind == FuncNode::Kind::func) savings_[i] = (reuses_[i] - 1) * cost - reuses_[i];
    // A level of a pyramid is read at two scales, so it can only be stored whole, and a large one then misses the
    // cache.
    if (is_downsampled[i] && readers[i] > 1 && nodes[i].bytes() > 4 * outline.machine.l3_bytes)
      savings_[i] -= memory_cost;
    costs[i] = is_worth_storing(i) ? 1 : cost;
    weights_[i] = nodes[i].points_of(static_cast<int>(nodes[i].updates.size())) * cost;
    if (is_worth_storing(i)) total += weights_[i];
    if (nodes[i].kind != FuncNode::Kind::func) weights_[i] *= reuses_[i];
  }
  for (double& weight : weights_) weight = std::clamp(4 * weight / total, 0.005, 1.0);
}

bool Placer::must_be_stored(int node) const {
  const FuncNode& own = outline_.nodes[node];
  return own.is_output || own.is_extern || !own.updates.empty();
}

void Placer::settle(int node, Place place, const std::vector<Role>& own, int nesting_stage) {
  const FuncNode& reader = outline_.nodes[node];
  Usage from = usages_[node];
  if (place == Place::root) from = {.root = node, .roles = own};
  if (place != Place::inlined) {
    from = {from.root, place == Place::root ? Place::block : place, from.roles, from.has_fixed_size};
    from.reader = node;
  }
  from.roles.resize(reader.dimensions.size());
  for (const Read& read : reader.reads) {
    Usage& to = usages_[read.node];
    const bool can_nest = !reader.is_extern && (place != Place::root || read.stage == nesting_stage);
    to.root = can_nest && (to.root == -1 || to.root == from.root) ? from.root : Usage::several;
    to.reader = from.reader;
    to.least = std::max(to.least, from.least == Place::sliding ? Place::row : from.least);
    to.has_fixed_size &= from.has_fixed_size;
    to.is_downsampled |= from.is_downsampled;
    to.is_operand |= from.is_operand;
    for (std::size_t d = 0; d < read.indices.size(); ++d) {
      const Index& index = read.indices[d];
      to.is_operand |= index.follows_reduction;
      if (index.dimension < 0) continue;
      const Role role = from.roles[index.dimension];
      if (to.roles[d] == Role::none && to.find(role) < 0) to.roles[d] = role;
      to.has_fixed_size &= index.is_shift && to.roles[d] == role;
      to.overlaps_x |= role == Role::x && (from.overlaps_x || !index.is_same);
      to.overlaps_y |= role == Role::y && (from.overlaps_y || !index.is_same);
      to.is_downsampled |= role == Role::y && downsamples(reader, index, outline_.nodes[read.node].dimensions[d]);
    }
  }
}

std::vector<Role> Axes::roles(const FuncNode& node) const {
  std::vector<Role> roles(node.dimensions.size());
  if (x >= 0) roles[x] = Role::x;
  if (y >= 0) roles[y] = Role::y;
  if (channel >= 0) roles[channel] = Role::channel;
  return roles;
}

Axes axes_of(const FuncNode& node, int stage) {
  Axes axes;
  axes.rest.resize(node.dimensions.size());
  std::iota(axes.rest.begin(), axes.rest.end(), 0);
  if (stage > 0) axes.rest = node.updates[stage - 1].dimensions;
  const auto extent = [&](int d) { return node.dimensions[d].extent; };
  const auto take = [&](std::int64_t least) {
    const auto found = std::ranges::find_if(axes.rest, [&](int d) { return extent(d) >= least; });
    if (found == axes.rest.end()) return -1;
    const int d = *found;
    axes.rest.erase(found);
    return d;
  };
  // An update that does not loop over the innermost dimension would have to gather.
  if (stage == 0 || (!axes.rest.empty() && axes.rest[0] == 0)) axes.x = take(5);
  axes.y = take(17);
  if (axes.y < 0) axes.y = take(2);
  const auto channel = std::ranges::find_if(axes.rest, [&](int d) { return extent(d) > 1 && extent(d) <= 16; });
  if (channel != axes.rest.end()) axes.channel = *channel;
  return axes;
}

bool reads_along_reduction(const Outline& outline, const FuncNode& node, int stage) {
  // A Func that only reindexes may transpose an operand, so this finds the dimension that is innermost in storage.
  const std::function<int(int)> innermost = [&](int place) {
    const FuncNode& view = outline.nodes[place];
    if (view.reads.size() != 1 || view.operations > 0 || !view.updates.empty() || view.is_extern) return 0;
    const int inner = innermost(view.reads[0].node);
    return inner >= 0 && inner < std::ssize(view.reads[0].indices) ? view.reads[0].indices[inner].dimension : -1;
  };
  bool along = false;
  for (const Read& read : node.reads) {
    const int inner = innermost(read.node);
    if (read.stage != stage || inner < 0 || inner >= std::ssize(read.indices)) continue;
    if (read.indices[inner].dimension == 0 && std::ranges::any_of(read.indices, &Index::follows_reduction))
      return false;
    along |= read.indices[inner].follows_reduction;
  }
  return along;
}

std::vector<int> up_to(std::vector<int> values, std::int64_t limit) {
  while (values.size() > 1 && values.back() > limit) values.pop_back();
  return values;
}

}  // namespace weft::tune
