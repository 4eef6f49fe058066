#include "runtime/program/program_layout.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <map>

#include "runtime/host/size_class.h"
#include "runtime/kernel/binding.h"
#include "runtime/kernel/kernel_state.h"
#include "runtime/program/pooled_memory.h"
#include "runtime/support/fail.h"
#include "runtime/tensor/shape.h"

namespace weft {
namespace {

using View = ProgramLayout::View;

static_assert(std::endian::native == std::endian::little, "a narrow scalar must lie at the start of its word");

/// As in " with n = 3", for messages.
std::string spell(const DimValues& dims) {
  std::string text;
  for (const auto& [symbol, value] : dims)
    text += fmt::format("{} {} = {}", text.empty() ? " with" : ",", symbol, value);
  return text;
}

bool is_empty(const View& view) { return std::ranges::count(view.shape, 0) > 0; }

View evaluate_view(const ProgramPlan& plan, const ProgramLayout& layout, const ProgramPlan::View& view,
                   const DimValues& dims) {
  View result{.buffer = view.buffer,
              .type = plan.buffers[view.buffer].type.type,
              .shape = evaluate(view.shape, dims),
              .strides = evaluate(view.strides, dims)};
  if (checked_bytes(result.type, result.shape) == 0) {
    result.buffer = static_cast<int>(plan.buffers.size());
    return result;
  }
  const std::int64_t first = view.offset.evaluate(dims);
  std::int64_t last = first;
  for (std::size_t axis = 0; axis < result.shape.size(); ++axis)
    last += (result.shape[axis] - 1) * result.strides[axis];
  const Shape& whole = layout.shapes[view.buffer];
  if (first < 0 || last * size_of(result.type) >= checked_bytes(result.type, whole)) {
    fail_internal("the view {} reaches elements {} to {} of {}{}", describe(result.type, result.shape), first, last,
                  describe(result.type, whole), spell(dims));
  }
  result.offset = first * size_of(result.type);
  return result;
}

/// A kernel indexes in 32 bits, unless the planner knew its sizes. A view lies within its buffer, so that bounds its
/// extents and the strides that matter.
void add_dimensions(View& view, const ProgramLayout& layout, bool is_planned_for) {
  // Halide cannot take an empty buffer on every device, so a kernel sees the one spare element in its place.
  if (is_empty(view)) return view.dimensions.assign(view.shape.size(), {0, 1, 0});
  const Shape& whole = layout.shapes[view.buffer];
  if (!is_planned_for && checked_bytes(view.type, whole) / size_of(view.type) > max_coordinate) {
    fail(Error::bad_tensor,
         "a value would be {}{}, but with a symbolic extent its number of elements must be at most {}",
         describe(view.type, whole), spell(layout.dims), max_coordinate);
  }
  for (std::size_t axis = view.shape.size(); axis-- > 0;) {
    view.dimensions.emplace_back(0, view.shape[axis], view.strides[axis]);
  }
}

/// Checks the views of a generator's kernel as those of any call are checked, and finds where their coordinates start.
void bind_signature(ProgramLayout::Step& step, const std::string& name) {
  const Signature& signature = manifest_of(*step.kernel).signature;
  std::map<std::string, View*> views;
  Tensors tensors;
  auto input = step.inputs.begin(), output = step.outputs.begin();
  auto scalar = step.scalars.begin();
  for (const Argument& argument : signature) {
    if (argument.kind == Argument::Kind::scalar) {
      tensors[argument.name] = Tensor::wrap(&*scalar++, argument.type, {}, {});
      continue;
    }
    View* view = views[argument.name] = &*(argument.kind == Argument::Kind::input ? input++ : output++);
    // Nothing reads the elements, so any address will do.
    tensors[argument.name] = Tensor::wrap(view, view->type, view->shape, view->strides);
  }
  try {
    const Labels no_labels;
    const CallBinding binding(signature, tensors, no_labels);
    for (const auto& [argument, view] : views) {
      for (std::size_t d = 0; d < view->dimensions.size(); ++d)
        view->dimensions[d].min = *binding[argument].dimensions[d].min;
    }
  } catch (const Error& error) {
    throw error.within(name);
  }
}

ProgramLayout::Step evaluate_step(const ProgramPlan& plan, const ProgramLayout& layout, const ProgramPlan::Step& step,
                                  const DimValues& dims) {
  const auto evaluate_all = [&](const std::vector<ProgramPlan::View>& views) {
    std::vector<View> results;
    results.reserve(views.size());
    for (const ProgramPlan::View& view : views) {
      results.push_back(evaluate_view(plan, layout, view, dims));
      if (step.kernel) add_dimensions(results.back(), layout, step.symbols.empty());
    }
    return results;
  };
  ProgramLayout::Step result{.kernel = step.kernel,
                             .inputs = evaluate_all(step.inputs),
                             .scalars = step.scalars,
                             .outputs = evaluate_all(step.outputs)};
  if (std::ranges::all_of(result.outputs, is_empty)) return {.is_skipped = true};
  if (step.kernel && std::ranges::count(evaluate(step.may_be_zero, dims), 0) > 0) result.kernel = step.empty_variant();
  if (step.kernel && step.is_generator) bind_signature(result, step.name);
  for (const auto& [output, position, stride] : step.store_offsets) {
    if (is_empty(result.outputs[output])) continue;
    result.store_offsets.push_back({output, evaluate_view(plan, layout, position, dims),
                                    stride.evaluate(dims) * size_of(result.outputs[output].type)});
  }
  for (const std::string& symbol : step.symbols) {
    const std::int64_t value = Dim(symbol).evaluate(dims);
    if (value > max_coordinate)
      fail(Error::bad_tensor, "{} is {}, but a dimension must be at most {}", symbol, value, max_coordinate);
    result.scalars.push_back(value);
  }
  return result;
}

bool is_whole_buffer(const View& view, const Shape& whole) {
  return checked_bytes(view.type, view.shape) == checked_bytes(view.type, whole) &&
         Tensor::wrap(nullptr, view.type, view.shape, view.strides).is_dense();
}

/// The room that a buffer takes in the scratch block.
std::size_t padded_bytes(DType type, const Shape& shape) {
  constexpr std::size_t alignment = 256;
  constexpr std::size_t large = std::size_t{64} << 10;
  const std::size_t bytes = checked_bytes(type, shape);
  if (bytes > max_block_bytes) fail(Error::bad_tensor, "{} is too large to allocate", describe(type, shape));
  return (bytes + alignment - 1) / alignment * alignment + (bytes >= large ? page_skew : 0);
}

/// First-fit allocation: step by step, gives each new buffer the lowest gap that fits among those that are still live.
void place_scratch(ProgramLayout& layout, std::vector<bool> is_placed) {
  std::vector<std::size_t> last_use(is_placed.size(), 0);
  for (std::size_t i = 0; i < layout.steps.size(); ++i) {
    for (const View& view : layout.steps[i].outputs) last_use[view.buffer] = i;
    for (const View& view : layout.steps[i].inputs) last_use[view.buffer] = i;
    for (const auto& offset : layout.steps[i].store_offsets) last_use[offset.position.buffer] = i;
  }
  for (const ProgramLayout::Output& output : layout.outputs) last_use[output.view.buffer] = layout.steps.size();

  struct Live {
    std::size_t end;
    std::size_t last_use;
  };
  std::map<std::size_t, Live> live;  // By offset.
  for (std::size_t i = 0; i < layout.steps.size(); ++i) {
    std::erase_if(live, [i](const auto& block) { return block.second.last_use < i; });
    for (const View& view : layout.steps[i].outputs) {
      if (is_placed[view.buffer]) continue;
      is_placed[view.buffer] = true;
      const std::size_t bytes = padded_bytes(view.type, layout.shapes[view.buffer]);
      std::size_t offset = 0;
      for (auto next = live.begin(); next != live.end() && next->first - offset < bytes; ++next) {
        offset = next->second.end;
      }
      if (offset > max_block_bytes)
        fail(Error::bad_tensor, "the graph's intermediate values are too large to allocate");
      live[offset] = {offset + bytes, last_use[view.buffer]};
      layout.scratch.emplace_back(view.buffer, offset);
      layout.scratch_bytes = std::max(layout.scratch_bytes, offset + bytes);
    }
  }
}

}  // namespace

IndexRange range_of(const ProgramPlan& plan, const ProgramPlan::Check& check, const DimValues& dims) {
  return {.node = check.node,
          .index_type = plan.buffers[check.indices.buffer].type.type,
          .data_type = check.data.type,
          .data_shape = evaluate(check.data.shape, dims),
          .axis = check.axis,
          .rows = check.rows.evaluate(dims)};
}

ProgramLayout lay_out_program(const ProgramPlan& plan, const DimValues& dims) {
  ProgramLayout layout;
  layout.dims = dims;
  std::vector<bool> is_placed;
  for (const ProgramPlan::Buffer& buffer : plan.buffers) {
    layout.shapes.push_back(evaluate(buffer.type.shape, dims));
    is_placed.push_back(!buffer.input.empty() || buffer.constant);
  }
  is_placed.push_back(true);  // The spare buffer, which gets its place last.
  for (const ProgramPlan::Step& step : plan.steps) layout.steps.push_back(evaluate_step(plan, layout, step, dims));
  for (const auto& [name, planned] : plan.outputs) {
    View view = evaluate_view(plan, layout, planned, dims);
    const bool is_in_place = !is_placed[view.buffer] && is_whole_buffer(view, layout.shapes[view.buffer]);
    if (is_in_place) is_placed[view.buffer] = true;
    layout.outputs.push_back({std::move(view), is_in_place});
  }
  for (const ProgramPlan::Check& check : plan.checks) {
    ProgramLayout::Check made{check.step, evaluate_view(plan, layout, check.indices, dims),
                              range_of(plan, check, dims)};
    // A position that places no rows is not used.
    const bool is_used = !is_empty(made.indices) && (check.rows == 0 || made.range.rows > 0);
    if (is_used) layout.checks.push_back(std::move(made));
  }
  place_scratch(layout, std::move(is_placed));
  if (plan.device == Device::cuda) plan_read_ahead(plan, layout);
  const auto has_empty_view = [](const ProgramLayout::Step& step) {
    return std::ranges::any_of(step.inputs, is_empty) || std::ranges::any_of(step.outputs, is_empty);
  };
  if (std::ranges::any_of(layout.steps, has_empty_view)) {
    layout.scratch.emplace_back(plan.buffers.size(), layout.scratch_bytes);
    layout.scratch_bytes += padded_bytes(DType::u64, {1});
  }
  return layout;
}

}  // namespace weft
