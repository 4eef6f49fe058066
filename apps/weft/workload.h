#pragma once

#include <weft/compile.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "apps/weft/commands.h"
#include "apps/weft/pictures.h"
#include "dsl/tools/catalog/catalog.h"
#include "dsl/tools/measure/sizes.h"
#include "runtime/kernel/signature.h"

namespace weft::cli {

/// What `-s` calls the schedule that a generator's file gives itself.
inline constexpr const char* own_name = "own";

/// What the shared flags ask for: an algorithm, built for the types of its inputs, and those inputs.
class Workload {
 public:
  /// If the work `will_run`, a CUDA target with no GPU is an error.
  Workload(const Options& options, bool will_run);

  const Target& target() const { return target_; }
  const Algorithm& algorithm() const { return algorithm_; }
  const Pictures& pictures() const { return pictures_; }
  ScheduleContext context() const;

  /// The schedules named. With none named, the default, or all that apply if `all_by_default`.
  /// Refuses a -D that neither they nor the generator know.
  std::vector<NamedSchedule> schedules(bool all_by_default) const;
  NamedSchedule schedule() const;
  /// All that ship, whether or not they apply.
  std::vector<NamedSchedule> shipped() const;
  /// Whether the pipeline is a generator's file, whose default is its own schedule.
  bool has_own_schedule() const;
  /// All that -D may set with these schedules.
  std::vector<std::string> parameter_names(const std::vector<NamedSchedule>& schedules) const;

  Kernel compile(const NamedSchedule& schedule) const;

  /// The shape of every input and output buffer. Nothing is allocated, so any size will do. Call before `take_inputs`.
  std::map<std::string, Shape> shapes() const;
  /// The scalar inputs given by -D, each in the widest type of its kind.
  Tensors scalars() const;

  /// The files, or else seeded random tensors, the scalars, and as `shape_only` any outputs whose size was given. Can
  /// be called once.
  Tensors take_inputs();

  /// `Kernel::prepare`, with the files' names in its errors.
  Tensors prepare(const Kernel& kernel, const Tensors& given) const;

 private:
  Algorithm build_algorithm();
  void note_estimated_outputs() const;
  void note_images_by_name() const;
  NamedSchedule find(const std::string& name) const;

  Options options_;
  std::map<std::string, std::string> defines_;
  Size size_;
  Target target_;
  Pictures pictures_;
  Tensors files_;
  std::map<std::string, std::string> labels_;
  std::string generator_;  ///< Its key in the registry.
  Algorithm algorithm_;
};

/// Each `NAME=VALUE` of -D.
std::map<std::string, std::string> parse_defines(const std::vector<std::string>& defines);

/// What --type says, if it was given.
std::optional<DType> requested_type(const Options& options);

/// What --size says, or nothing. Refuses it beside -i.
Size requested_size(const Options& options);

/// Whether --size, -i or --output-size is given.
bool has_size(const Options& options);

/// Gives each `FILE` or `NAME=FILE` to one of `names`: those with no name to the rest, in order.
std::map<std::string, std::string> assign_files(const std::vector<std::string>& given,
                                                const std::vector<std::string>& names, const std::string& kind);

/// Refuses a -D whose name is not known.
void check_defines(const std::vector<std::string>& defines, const std::vector<std::string>& known);

/// The names of the algorithm's outputs, in its order.
std::vector<std::string> output_names(const Algorithm& algorithm);
std::vector<std::string> argument_names(const Signature& arguments, Argument::Kind kind);

/// The shapes that --output-size gives.
std::map<std::string, Shape> requested_outputs(const Options& options, const Signature& arguments);

/// The scalars that -D gives, each in the widest type of its kind.
Tensors defined_scalars(const Options& options, const Signature& arguments);

}  // namespace weft::cli
