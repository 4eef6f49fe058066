#include "dsl/kernel/window/plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <ranges>

#include "dsl/kernel/window/borders.h"
#include "runtime/support/diagnostic.h"

namespace weft::window {
namespace {

constexpr int fewest_storing_lanes = 8;
constexpr int most_registers = 255;

bool equals(const Expr& expr, std::int64_t value) { return ir::as_const_int(expr) == value; }

/// Whether the host can work it out.
bool is_uniform(const Expr& expr) {
  bool uniform = true;
  for_each_node<ir::Variable>(expr, [&](const ir::Variable* name) { uniform &= !name->name.starts_with("window."); });
  for_each_node<ir::Call>(expr, [&](const ir::Call* call) { uniform &= call->is_intrinsic(); });
  return uniform;
}

}  // namespace

Plan::Plan(const Request& wanted, const FuncGraph& graph) : request(wanted), chain(read_chain(wanted, graph)) {
  const ir::Function& func = *graph.find(request.func);
  for (int i = 0; i < func.outputs(); ++i) results.emplace_back(func, i, graph);
  find_channels();
  for (int d = 0; d < func.dimensions(); ++d)
    point.push_back(variable(d == request.x ? axis_name(across) : d == request.y ? axis_name(down) : outer_name(d)));
  for (const Buffer& result : results) stores.push_back(as_row(result, point));
  const Timeline timeline(chain);
  for (int s = 0; s < std::ssize(chain.stages); ++s) {
    const ir::Call* read = as_buffer_read(chain.stages[s].value);
    if (!read || !timeline.stages[s].is_needed || !taps_in(read).empty()) continue;
    if (std::optional<Row> row = as_row(Buffer(*read, graph), read->args)) loads.emplace(s, std::move(*row));
  }
  check_size();
}

void Plan::find_channels() {
  const std::vector<Buffer::Dimension>& dimensions = results[0].dimensions;
  const std::int64_t pixel = ir::as_const_int(dimensions[request.x].stride).value_or(1);
  for (int d = 0; d < std::ssize(dimensions) && pixel > 1; ++d) {
    if (d == request.y || !equals(dimensions[d].stride, 1)) continue;
    if (!equals(dimensions[d].min, 0) || !equals(dimensions[d].extent, pixel)) continue;
    channel = d;
    channels = static_cast<int>(pixel);
  }
}

std::optional<Row> Plan::as_row(const Buffer& buffer, const std::vector<Expr>& at) const {
  const int bytes = buffer.type.bytes();
  if (request.columns * bytes < 4) return {};
  Row row{.buffer = buffer, .point = at, .chunk = std::min(request.columns, widest_access / bytes)};
  // The one index that follows a variable, if it does so by steps of one through a dimension with this stride.
  const auto follow = [&](const std::string& name, int stride, int& dimension) -> std::optional<Interior> {
    const auto follows = [&](const Expr& index) { return ir::expr_uses_var(index, name); };
    if (std::ranges::count_if(at, follows) != 1) return {};
    dimension = static_cast<int>(std::ranges::find_if(at, follows) - at.begin());
    const std::optional<Interior> interior = interior_of(at[dimension], name);
    const bool is_dense = interior && equals(buffer.dimensions[dimension].stride, stride) &&
                          is_uniform(ir::substitute(name, 0, at[dimension]));
    return is_dense ? interior : std::nullopt;
  };
  const std::optional<Interior> columns = follow(axis_name(across), channels, row.dimension);
  if (!columns) return {};
  row.origin = ir::simplify((columns->offset - buffer.dimensions[row.dimension].min) * channels);
  row.condition = columns->condition;
  if (channel < 0) return row;
  const std::optional<Interior> pixel = follow(outer_name(channel), 1, row.channel);
  if (!pixel || !equals(pixel->offset, 0)) return {};
  const Buffer::Dimension& own = buffer.dimensions[row.channel];
  if (!equals(own.min, 0) || !equals(own.extent, channels)) return {};
  row.condition = row.condition && throughout(pixel->condition, outer_name(channel), 0, channels - 1);
  return row;
}

void Plan::check_size() const {
  const Chain widest = with_borders(chain);
  const Timeline timeline(widest);
  const std::string cut = "cut the chain by giving a Func in the middle compute_root() and a window of its own";
  if (tiling(Alignment::shifted).storing_lanes < fewest_storing_lanes) {
    refuse(request.span,
           fmt::format("the halo of {} is {} columns, which leaves too few of a warp's {}", request.func,
                       (timeline.left + timeline.right) * channels, lanes * request.columns),
           "give each lane more columns, or " + cut);
  }
  int registers = 0;
  for (int s = 0; s < std::ssize(chain.stages); ++s) {
    const int bytes = chain.stages[s].value.type().bytes();
    registers += timeline.stages[s].kept * request.columns * ((bytes + 3) / 4);
    if (loads.contains(s)) registers += request.ahead * request.columns * bytes / 4;
  }
  if (registers > most_registers) {
    refuse(request.span,
           fmt::format("the window of {} would keep {} registers from row to row, and a thread has {}", request.func,
                       registers, most_registers),
           "give each lane fewer columns, load fewer rows ahead, or " + cut);
  }
}

ir::Interval Plan::range(Axis axis) const {
  const Buffer::Dimension& dimension = results[0].dimensions[axis == across ? request.x : request.y];
  return {dimension.min, dimension.min + dimension.extent - 1};
}

Expr Plan::first_column() const { return results[0].dimensions[request.x].min * channels; }

Expr Plan::column_count() const { return results[0].dimensions[request.x].extent * channels; }

Expr Plan::strips() const { return (results[0].dimensions[request.y].extent - 1) / request.rows + 1; }

std::vector<int> Plan::outer_dimensions() const {
  std::vector<int> outer;
  for (int d = 0; d < std::ssize(point); ++d) {
    if (d != request.x && d != request.y && d != channel) outer.push_back(d);
  }
  return outer;
}

Expr Plan::planes() const {
  Expr count = 1;
  for (const int d : outer_dimensions()) count *= results[0].dimensions[d].extent;
  return count;
}

Expr Plan::is_aligned() const {
  Expr holds = ir::const_true();
  const auto require = [&](const Row& row) {
    holds = holds && (first_column() + row.origin) % row.chunk == 0;
    for (int d = 0; d < std::ssize(row.point); ++d) {
      const Buffer::Dimension& dimension = row.buffer.dimensions[d];
      if (!row.is_across(d)) holds = holds && (dimension.stride % row.chunk == 0 || dimension.extent == 1);
    }
  };
  std::ranges::for_each(loads | std::views::values, require);
  for (const std::optional<Row>& row : stores) {
    if (row) require(*row);
  }
  return ir::simplify(holds);
}

Tiling Plan::tiling(Alignment alignment) const {
  // A shifted load leaves the warp's last columns without values, and a shifted store reaches back before its tile.
  int lost = 0, reach = 0;
  if (alignment == Alignment::shifted) {
    for (const Row& row : loads | std::views::values) lost = std::max(lost, row.chunk - 1);
    for (const std::optional<Row>& row : stores) reach = std::max(reach, row ? row->chunk - 1 : 0);
  }
  const Timeline timeline(with_borders(chain));
  const auto lanes_for = [&](int columns) { return (columns + request.columns - 1) / request.columns; };
  const int first = lanes_for(timeline.left * channels + reach);
  const int storing = lanes - first - lanes_for(timeline.right * channels + lost);
  return {first, storing, (column_count() + reach - 1) / std::max(storing * request.columns, 1) + 1};
}

Expr Plan::fits() const {
  // The last warp's columns and rows run past the Func's, and must still be counted in 32 bits.
  constexpr std::int64_t room = std::numeric_limits<std::int32_t>::max() - (1 << 16);
  const auto is_countable = [&](Axis axis, int scale) {
    const auto wide = [&](const Expr& at) { return Halide::cast<std::int64_t>(at) * scale; };
    const ir::Interval along = range(axis);
    return wide(along.min) > Expr(-room) && wide(along.max) < Expr(room) &&
           wide(along.max) - wide(along.min) < Expr(room);
  };
  return request.rows > 0 && is_countable(across, channels) && is_countable(down, 1) &&
         borders_stay_near(chain, {range(across), range(down)});
}

}  // namespace weft::window
