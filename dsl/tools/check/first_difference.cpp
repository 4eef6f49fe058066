#include "dsl/tools/check/first_difference.h"

#include <HalideRuntime.h>
#include <fmt/format.h>
#include <weft/describe.h>
#include <weft/error.h>
#include <weft/progress.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>
#include <set>

#include "dsl/kernel/algorithm/ir.h"
#include "dsl/kernel/compile/compile_job.h"
#include "dsl/kernel/compile/reference.h"
#include "dsl/kernel/schedule/directive_table.h"
#include "dsl/tools/check/contained.h"
#include "runtime/kernel/binding.h"

namespace weft {

WEFT_WIRE_FIELDS(Difference, func, vars, coordinate, actual, expected)

namespace {

constexpr std::int64_t max_traced_elements = 1 << 21;
constexpr int max_traced_seconds = 15;

/// The outermost dimension first, so that points sort as they lie in memory.
using Point = std::vector<int>;
/// A Func's name, and the index of a value in its Tuple.
using Element = std::pair<std::string, int>;

struct Values {
  DType type = DType::f32;
  std::vector<std::pair<Point, std::uint64_t>> bits;
};

/// Records, for each production of a Func, the last value stored at each point of the required region. Stores outside
/// that region, which only fill a vector or a tile, may hold anything and are ignored.
class Recorder {
 public:
  static std::map<Element, Values> record(const Kernel& kernel, const Tensors& arguments) {
    static Recorder* active = nullptr;
    Recorder recorder;
    active = &recorder;
    halide_set_custom_trace([](void*, const halide_trace_event_t* event) { return active->note(*event); });
    kernel.launch(arguments);
    return std::move(recorder.values_);
  }

 private:
  struct Production {
    std::vector<int> region;  ///< A min and an extent for each dimension.
    std::map<std::pair<int, Point>, std::uint64_t> bits;
  };

  int note(const halide_trace_event_t& event) {
    const std::lock_guard lock(mutex_);
    const auto open = productions_.find(event.parent_id);
    if (event.event == halide_trace_produce) {
      productions_[++last_id_].region.assign(event.coordinates, event.coordinates + event.dimensions);
      return last_id_;
    }
    if (open == productions_.end()) return 0;
    if (event.event == halide_trace_store) note_store(event, open->second);
    if (event.event == halide_trace_end_produce) {
      for (const auto& [key, bits] : open->second.bits)
        values_[{event.func, key.first}].bits.emplace_back(key.second, bits);
      productions_.erase(open);
    }
    return 0;
  }

  void note_store(const halide_trace_event_t& event, Production& production) {
    const int lanes = event.type.lanes;
    const std::size_t rank = event.dimensions / lanes;
    const std::optional<DType> type = dtype_of(Halide::Type(event.type).element_of());
    if (!type || production.region.size() != 2 * rank) return;
    values_[{event.func, event.value_index}].type = *type;
    for (int lane = 0; lane < lanes; ++lane) {
      Point point(rank);
      bool asked_for = true;
      for (std::size_t d = 0; d < rank; ++d) {
        const int at = point[rank - 1 - d] = event.coordinates[d * lanes + lane];
        asked_for &= at >= production.region[2 * d] && at - production.region[2 * d] < production.region[2 * d + 1];
      }
      if (!asked_for) continue;
      std::uint64_t& bits = production.bits[{event.value_index, point}];
      std::memcpy(&bits, static_cast<const char*>(event.value) + lane * size_of(*type), size_of(*type));
    }
  }

  std::mutex mutex_;
  int last_id_ = 0;
  std::map<int, Production> productions_;
  std::map<Element, Values> values_;
};

Tensor tensor_of(DType type, const std::vector<std::uint64_t>& bits) {
  Tensor tensor(type, {std::ssize(bits)});
  for (std::size_t i = 0; i < bits.size(); ++i) {
    std::memcpy(tensor.data<char>() + i * size_of(type), &bits[i], size_of(type));
  }
  return tensor;
}

/// Compares the points that both runs computed. The mismatch's index is a Point.
std::optional<Mismatch> first_mismatch(Values actual, const Values& reference, double epsilon) {
  if (actual.type != reference.type) return std::nullopt;
  const std::map<Point, std::uint64_t> known(reference.bits.begin(), reference.bits.end());
  std::erase_if(actual.bits, [&](const auto& entry) { return !known.contains(entry.first); });
  if (actual.bits.empty()) return std::nullopt;
  std::ranges::sort(actual.bits);
  std::vector<std::uint64_t> ours, theirs;
  for (const auto& [point, bits] : actual.bits) {
    ours.push_back(bits);
    theirs.push_back(known.at(point));
  }
  auto mismatch = compare_tensors(tensor_of(actual.type, ours), tensor_of(actual.type, theirs), epsilon).mismatch;
  if (!mismatch) return std::nullopt;
  const Point& point = actual.bits[mismatch->index[0]].first;
  mismatch->index.assign(point.begin(), point.end());
  return mismatch;
}

/// Rewrites a GPU schedule to run the same loops on the CPU.
Schedule on_cpu(const Schedule& schedule) {
  Schedule result;
  for (Directive directive : schedule.directives) {
    const NamedArguments arguments = match_arguments(directive);
    if (directive.name == "gpu_tile") {
      std::vector<Term> lists(4, Term{.kind = Term::Kind::list});
      for (const std::string axis : {"x", "y", "z"}) {
        if (!arguments.contains(axis)) break;
        const std::array names = {axis, arguments.contains("xo") ? axis + "o" : axis, axis + "i", axis + "_factor"};
        for (std::size_t i = 0; i < names.size(); ++i) lists[i].operands.push_back(arguments.at(names[i]));
      }
      if (arguments.contains("tail")) lists.push_back(arguments.at("tail"));
      directive.name = "tile";
      directive.arguments = lists;
    }
    if (!directive.name.starts_with("gpu") && directive.name != "store_in") result.directives.push_back(directive);
  }
  return result;
}

/// A Func, then its clones and wrappers, which should hold the same values.
std::vector<std::string> with_copies(const std::string& func, const Schedule& schedule) {
  std::vector<std::string> names = {func};
  for (const Directive& directive : schedule.directives) {
    const bool copies = directive.name == "in" || directive.name == "clone_in";
    if (copies && std::ranges::count(names, directive.subject.text) > 0) names.push_back(directive.result);
  }
  return names;
}

std::string element_name(const std::string& func, int index, bool is_tuple) {
  return is_tuple ? fmt::format("{}[{}]", func, index) : func;
}

std::optional<Difference> find_difference(const Algorithm& algorithm, const Schedule& schedule,
                                          const std::map<Element, Values>& actual,
                                          const std::map<Element, Values>& reference, double epsilon) {
  for (const FuncDescription& func : describe_funcs(algorithm)) {
    const bool is_tuple = reference.contains({func.name, 1});
    for (const std::string& name : with_copies(func.name, schedule)) {
      // Outputs that share their loops are merged into one Tuple under one of their names, so skip them.
      if (actual.contains({name, 1}) != is_tuple) continue;
      for (int i = 0; actual.contains({name, i}) && reference.contains({func.name, i}); ++i) {
        const auto mismatch = first_mismatch(actual.at({name, i}), reference.at({func.name, i}), epsilon);
        if (!mismatch) continue;
        return Difference{element_name(name, i, is_tuple),
                          func.vars,
                          {mismatch->index.rbegin(), mismatch->index.rend()},
                          mismatch->actual,
                          mismatch->expected};
      }
    }
  }
  return std::nullopt;
}

/// What the worker keeps from compiling to tracing, which have different limits on time.
struct Traced {
  Algorithm algorithm;
  Schedule schedule;
  Kernel kernel;
  Kernel reference;
};

void compile_traced(std::any& kept, const Algorithm& algorithm, const Schedule& schedule, const Target& target) {
  const bool is_cpu = target.api() == Target::Api::cpu;
  const Target traced((is_cpu ? target : Target()).halide() + "-trace_stores");
  kept = Traced{algorithm, schedule, compile(algorithm, is_cpu ? schedule : on_cpu(schedule), traced),
                compile(algorithm, reference_schedule(algorithm), traced)};
}

std::optional<Difference> trace_both(std::any& kept, const Tensors& inputs, double epsilon) {
  const auto& [algorithm, schedule, kernel, reference] = std::any_cast<Traced&>(kept);
  const Tensors arguments = blank_arguments(algorithm, kernel, inputs);
  for (const auto& [name, tensor] : arguments) {
    if (tensor.size() > max_traced_elements) return std::nullopt;
  }
  poison_allocations();
  const std::map<Element, Values> expected = Recorder::record(reference, blank_arguments(algorithm, reference, inputs));
  return find_difference(algorithm, schedule, Recorder::record(kernel, arguments), expected, epsilon);
}

}  // namespace

Difference output_difference(const Algorithm& algorithm, const Argument& output, const Mismatch& mismatch) {
  Difference difference{.func = output.name, .actual = mismatch.actual, .expected = mismatch.expected};
  const int rank = static_cast<int>(mismatch.index.size());
  for (int d = 0; d < std::ssize(output.dimensions); ++d) {
    const std::optional<Formula>& min = output.dimensions[d].min;
    const std::int64_t start = min && min->op == Formula::Op::constant ? min->value : 0;
    difference.coordinate.push_back(start + (d < rank ? mismatch.index[axis_of(output, rank, d)] : 0));
    difference.vars.push_back(fmt::format("dim{}", d));
  }
  for (const FuncDescription& func : describe_funcs(algorithm)) {
    if (func.name == output.name.substr(0, output.name.find('.'))) difference.vars = func.vars;
  }
  return difference;
}

std::optional<Difference> first_difference(const Algorithm& algorithm, const Schedule& schedule, const Target& target,
                                           const Tensors& inputs, double epsilon) {
  WorkerOptions options = options_to_run(algorithm, Target());
  if (options.in_caller) return std::nullopt;  // Tracing replaces handlers that belong to the whole process.
  options.threads = 1;                         // Stores to one point are then traced in their order.
  try {
    const ProgressStep step("tracing the difference");
    Worker worker(options);
    worker.run<compile_traced>(compile_limits(), algorithm, schedule, target);
    return worker.run<trace_both>({max_traced_seconds, compile_limits().bytes}, inputs, epsilon);
  } catch (const Error&) {
    return std::nullopt;  // Tracing can make a schedule illegal, and the outputs' difference stands without it.
  }
}

}  // namespace weft
