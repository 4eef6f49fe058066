#include "dsl/kernel/tensor_core/launch.h"

#include <cstring>

#include "dsl/kernel/tensor_core/emit/package.h"
#include "runtime/cuda/matrix_package.h"
#include "runtime/support/fail.h"

namespace weft::tensor_core {
namespace {

/// The words of `matrix::Heads`. If all the heads fall in one group, the group's size is reduced to their number.
std::vector<Expr> heads_words(const FusedProduct& fusion) {
  const Expr group = fusion.softmax->group, heads = fusion.region.extent[axis::first_batch];
  const Expr phase = fusion.region.min[axis::first_batch] % group, is_one = group <= 0 || heads <= group - phase;
  return {Halide::max(fusion.softmax->size, 0), Halide::select(is_one, Halide::max(heads, 1), group),
          Halide::select(is_one, 0, phase)};
}

/// What the fast kernels need of an operand, apart from its view. The bit of a also says whether k has whole runs,
/// since kernels that ignore the alignment of b need those too.
Expr further_condition(const MatrixKernel& kernel, std::size_t operand) {
  const Loading& loading = kernel.loading;
  Expr condition = loading.chunks[operand] ? loading.chunks[operand]->condition : ir::const_true();
  if (loading.runs) condition = condition && (operand == 0 ? loading.runs->are_whole : loading.runs->are_aligned);
  if (const int span = kernel.fusion.scale_span(axis::column); span > 1)
    condition = condition && kernel.fusion.region.min[axis::column] % span == 0;
  return condition;
}

/// The extents of a `matrix::Problem`, in its order.
constexpr std::array problem_axes = {axis::row, axis::column, axis::depth, axis::first_batch, axis::first_batch + 1};

/// The size of a launch, if it is known already.
std::optional<matrix::Problem> static_problem(const Region& region) {
  std::vector<long long> sizes;
  for (const int axis : problem_axes) {
    const auto size = ir::as_const_int(ir::simplify(region.size(axis)));
    if (size.value_or(0) <= 0) return std::nullopt;
    sizes.push_back(*size);
  }
  return matrix::Problem{sizes[0], sizes[1], sizes[2], {sizes[3], sizes[4]}};
}

/// The ranges of the product's variables for a sink's box, with a split dimension still whole.
Region region_of(const FusedProduct& fusion, const FusedProduct::Sink& sink, const Halide::Region& box) {
  Region whole = fusion.region;
  for (std::size_t d = 0; d < box.size(); ++d) {
    const int variable = sink.variables[d];
    if (variable >= 0 && whole.is_open(variable))
      std::tie(whole.min[variable], whole.extent[variable]) = std::tie(box[d].min, box[d].extent);
  }
  if (const auto& split = fusion.split; split && split->range.min.defined())
    std::tie(whole.min[split->inner], whole.extent[split->inner]) = std::tie(split->range.min, split->range.extent);
  return whole;
}

class Launcher : public ir::IRMutator {
 public:
  Launcher(const MatrixKernels& kernels, const LaunchOptions& options) : kernels_(kernels), options_(options) {}

 private:
  using ir::IRMutator::visit;

  ir::Stmt visit(const ir::For* loop) override {
    if (loop->for_type != ir::ForType::GPUBlock) return ir::IRMutator::visit(loop);
    const std::map<std::string, Halide::Region> boxes = placeholders_in(loop, kernels_);
    if (boxes.empty()) return ir::IRMutator::visit(loop);
    const MatrixKernel& kernel = *kernel_storing(kernels_, boxes.begin()->first);
    const FusedProduct& fusion = kernel.fusion;
    if (boxes.size() != fusion.sinks.size()) fail_internal("the placeholders of {} have come apart", kernel.name());

    // If consumers need different regions of the sinks, each sink gets a launch of its own. One that has reduction
    // variables, or lacks a dimension, cannot have that.
    const auto regions_for = [&](const FusedProduct::Sink& sink) {
      return regions_of(fusion, sink, boxes.at(sink.func.name()));
    };
    const Region whole = region_of(fusion, fusion.sinks.front(), boxes.at(fusion.sinks.front().func.name()));
    Expr alike = ir::const_true();
    for (const FusedProduct::Sink& sink : fusion.sinks) {
      for (std::size_t d = 0; d < sink.variables.size(); ++d) {
        const Halide::Range& own = boxes.at(sink.func.name())[d];
        if (const int variable = sink.variables[d]; variable >= 0)
          alike = alike && own.min == whole.min[variable] && own.extent == whole.extent[variable];
      }
    }
    alike = Rewriter(ask_buffer).mutate(alike);
    const bool cannot_part = !fusion.statistics.empty() || fusion.sinks.back().kind != FusedProduct::Sink::Kind::points;
    const bool is_one_box = cannot_part || ir::can_prove(alike);
    const Expr package =
        package_of(kernel, is_one_box ? static_problem(regions_for(fusion.sinks.front())[0]) : std::nullopt);
    const auto launches = [&](const FusedProduct::Sink& sink, const std::string& only) {
      std::vector<ir::Stmt> all;
      if (fusion.split) all.push_back(check_split(fusion, region_of(fusion, sink, boxes.at(sink.func.name()))));
      for (const Region& region : regions_for(sink))
        all.push_back(launch(package, argument_words(kernel, region, only)));
      return ir::Block::make(all);
    };
    ir::Stmt together = launches(fusion.sinks.front(), "");
    if (ir::can_prove(alike)) return together;
    if (cannot_part) {
      return ir::Block::make(
          required(alike, {"the kernel of " + kernel.name() +
                           " reduces whole rows, so all that it stores must cover the same rows, and all of each"}),
          together);
    }
    std::vector<ir::Stmt> apart;
    for (const FusedProduct::Sink& sink : fusion.sinks) apart.push_back(launches(sink, sink.func.name()));
    return ir::IfThenElse::make(alike, together, ir::Block::make(apart));
  }

  static ir::Stmt required(const Expr& condition, const std::vector<Expr>& message) {
    return ir::AssertStmt::make(condition, ir::requirement_failed_error(condition, message));
  }

  static ir::Stmt check_split(const FusedProduct& fusion, const Region& whole) {
    const Expr size = Rewriter(ask_buffer).mutate(fusion.split->size);
    return required(size > 0 || Rewriter(ask_buffer).mutate(whole.extent[fusion.split->inner]) <= 0,
                    {fusion.products[0] + " is on tensor cores, so its groups cannot have a size of", size});
  }

  ir::Stmt launch(const Expr& package, const std::vector<Expr>& arguments) const {
    const Halide::Type pointer = Halide::type_of<void*>();
    const Expr context = options_.target.has_feature(Halide::Target::UserContext)
                             ? ir::Variable::make(pointer, "__user_context")
                             : ir::make_zero(pointer);
    const Expr words = ir::Call::make(pointer, ir::Call::make_struct, arguments, ir::Call::Intrinsic);
    const std::string name = ir::unique_name("launched");
    const Expr code = ir::Variable::make(Halide::Int(32), name);
    ir::Stmt checks = ir::AssertStmt::make(code == 0, code);
    if (options_.fall_back.defined()) {
      checks = ir::Block::make(ir::AssertStmt::make(code != matrix::no_variant_fits, options_.fall_back), checks);
    }
    return ir::LetStmt::make(
        name, ir::Call::make(Halide::Int(32), "weft_launch_tensor_core", {context, package, words}, ir::Call::Extern),
        checks);
  }

  /// A size that is known needs only the kernels that it would choose.
  Expr package_of(const MatrixKernel& kernel, const std::optional<matrix::Problem>& size) {
    Expr& package = packages_[&kernel];
    if (package.defined()) return package;
    const bool fast = options_.fall_back.defined();
    std::vector<MatrixPlan> plans;
    if (fast || !options_.alone) plans = size ? plans_for_size(kernel, *size) : kernel.plans;
    if (!fast || !options_.alone) std::ranges::copy(kernel.fallbacks(), std::back_inserter(plans));
    const std::string bytes = make_package(kernel, plans);
    Halide::Buffer<std::uint8_t> buffer(static_cast<int>(bytes.size()),
                                        "tensor_core_package_" + std::to_string(packages_.size()));
    std::memcpy(buffer.data(), bytes.data(), bytes.size());
    return package = ir::Variable::make(Halide::type_of<halide_buffer_t*>(), buffer.name() + ".buffer", buffer);
  }

  const MatrixKernels& kernels_;
  const LaunchOptions& options_;
  std::map<const MatrixKernel*, Expr> packages_;
};

}  // namespace

std::vector<Region> regions_of(const FusedProduct& fusion, const FusedProduct::Sink& sink, const Halide::Region& box) {
  const Region whole = region_of(fusion, sink, box);
  if (!fusion.split) return {whole};
  const int inner = fusion.split->inner, outer = fusion.split->outer;
  const Expr& size = fusion.split->size;
  const Expr start = whole.min[inner], end = start + whole.extent[inner];
  const Expr body = Halide::min(start + -start % size, end), tail = Halide::max(end - end % size, body);
  const auto piece = [&](const Expr& from, const Expr& width, const Expr& groups) {
    Region region = whole;
    region.min[inner] = from % size;
    region.extent[inner] = width;
    region.min[outer] = from / size;
    region.extent[outer] = groups;
    return region;
  };
  return {piece(body, size, (tail - body) / size), piece(start, body - start, 1), piece(tail, end - tail, 1)};
}

std::vector<Expr> argument_words(const MatrixKernel& kernel, const Region& launch, const std::string& only) {
  const FusedProduct& fusion = kernel.fusion;
  std::vector<Expr> views;
  Expr irregular = ir::make_zero(Halide::Int(64));
  const auto add_view = [&](const std::vector<Expr>& view, const Expr& is_regular) {
    if (!ir::is_const_one(is_regular))
      irregular +=
          Halide::select(is_regular, Expr(std::int64_t{0}), Expr(std::int64_t{1} << views.size() / view.size()));
    views.insert(views.end(), view.begin(), view.end());
  };
  for (std::size_t i = 0; i < fusion.operands.size(); ++i) {
    const BufferAccess& operand = fusion.operands[i];
    const Expr is_regular = further_condition(kernel, i);
    if (kernel.traits.loads[i] != Load::view) {
      add_view(std::vector<Expr>(sizeof(matrix::View) / 8, 0), is_regular);
      continue;
    }
    const Region region = fusion.region_of(i);
    add_view(operand.view(region, FusedProduct::side_of(i), fusion.softmax && i == 0 ? axis::column : axis::depth),
             ir::is_const_one(is_regular) ? operand.has_even_strides(region)
                                          : is_regular && operand.has_even_strides(region));
  }
  for (const BufferAccess& output : fusion.outputs()) {
    std::vector<Expr> view = output.view(fusion.region, axis::row, axis::column);
    const bool is_wanted = only.empty() || only == output.call().name;
    if (!is_wanted) view[0] = 0;
    add_view(view, is_wanted ? output.has_even_strides(fusion.region) : ir::const_true());
  }
  for (const BufferAccess& input : kernel.code.inputs)
    add_view(input.view(fusion.region, axis::row, axis::column), input.has_even_strides(fusion.region));

  std::vector<Expr> words;
  for (const int axis : problem_axes) words.push_back(fusion.region.size(axis));
  words.insert(words.end(), {irregular, /*parts=*/1, /*scratch=*/0});
  words.insert(words.end(), views.begin(), views.end());
  if (fusion.softmax) std::ranges::copy(heads_words(fusion), std::back_inserter(words));
  words.insert(words.end(), kernel.code.scalars.begin(), kernel.code.scalars.end());
  for (Expr& word : words) word = Halide::cast<std::int64_t>(Rewriter(ask_buffer).mutate(at_launch(word, launch)));
  return words;
}

ir::Stmt lower_placeholders(const ir::Stmt& lowered, const MatrixKernels& kernels, const LaunchOptions& options) {
  return kernels.empty() ? lowered : Launcher(kernels, options).mutate(lowered);
}

}  // namespace weft::tensor_core
