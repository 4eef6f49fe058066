#pragma once

#include <weft/argument_files.h>
#include <weft/catalog.h>
#include <weft/compile.h>
#include <weft/cxx_options.h>
#include <weft/size.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace weft {

/// The size of an output that does not follow from the inputs.
struct OutputSize {
  std::string name;  ///< If it is empty, the size goes to the next output that needs one.
  Size size;
};

/// Each field has the meaning of the command's flag that its comment names, and errors and hints use that name.
struct WorkloadOptions {
  Target target;  ///< --target and --arch.
  Size size;      ///< --size: that of the inputs that are not given, which are seeded and random.
  /// --type: the element type of random inputs and pictures, where the generator leaves it open.
  std::optional<DType> type;
  /// -i, for tensors in memory, by name. They are shared, not copied. Scalars may be given here too.
  Tensors inputs;
  std::vector<std::string> input_files;   ///< -i: each is `FILE` or `NAME=FILE`.
  std::vector<std::string> output_files;  ///< -o: each is `FILE` or `NAME=FILE`. Only `run` writes them.
  std::vector<OutputSize> output_sizes;   ///< --output-size.
  /// -D: values for the generator's parameters, its scalar inputs and the schedules' `param`s.
  std::map<std::string, std::string> defines;
  std::vector<std::string> includes;  ///< -I: the folders that hold the headers of a generator's file.
  std::uint64_t seed = 1;             ///< Of the random inputs.
  /// Receives each remark that is not an error, such as a guess that Weft had to make about an input's layout.
  std::function<void(const std::string&)> on_note;
  CxxOptions cxx;                           ///< --source, -l, -L and --cxxflag, for a generator's file.
  std::map<std::string, Size> input_sizes;  ///< --size NAME=S: the sizes of single random inputs, innermost first.
  std::optional<int> quality;               ///< --quality: that of the JPEG files that `run` writes, from 1 to 100.
  /// --interleaved: how many channels the schedules take to lie interleaved, or 0 for planes. By default it follows
  /// the first image that is given.
  std::optional<int> interleaved;
  bool fast_math = false;  ///< --fast-math: lets the schedule `auto` round differently.
};

/// What a workload is to run under: nothing for its default, a name as `-s` takes it, or a schedule in memory. A name
/// is that of a shipped schedule, "default", a file's path, "own" for the schedule inside a generator's file, or
/// "auto".
using ScheduleChoice = std::variant<std::monostate, std::string, NamedSchedule>;

/// The number of channels of an H×W×C image if they lie interleaved and are few, and otherwise 0.
int interleaved_channels(const Tensor& image);

struct InputNames {
  std::vector<std::string> buffers;
  std::vector<std::string> scalars;
};

/// A pipeline's inputs in order. They are known before its types are.
InputNames input_names(const std::string& pipeline, const WorkloadOptions& options = {});

/// An algorithm that has been built for the types of its inputs, together with those inputs. It is what `run`,
/// `compare`, `explain`, `check`, `tune_schedule` and `export_schedule` work on, and it can serve any number of them.
class Workload {
 public:
  /// `pipeline` is the name of a registered generator, a generator's C++ file, or `FILE:GENERATOR` if the file has
  /// several. A file is compiled, or found in the cache, and stays loaded.
  explicit Workload(std::string pipeline, WorkloadOptions options = {});

  /// The same workload with more `defines`, or other values for them. Only a generator's parameter builds it anew.
  Workload with_defines(const std::map<std::string, std::string>& defines) const;
  /// The same workload with random inputs of another size.
  Workload with_size(const Size& size) const;
  /// The same workload with another picture for an input that has one, of the same depth and number of channels.
  Workload with_picture(const std::string& input, const TensorFile& file) const;

  /// The same workload with its images in planes, unless `interleaved` is set. It is for making a file that must serve
  /// other images than those given.
  Workload with_stated_layout() const;

  const WorkloadOptions& options() const { return options_; }
  const Target& target() const { return options_.target; }
  const Algorithm& algorithm() const { return algorithm_; }
  const Pictures& pictures() const { return pictures_; }
  ScheduleContext context() const;
  /// Passes a remark to `on_note`.
  void note(const std::string& text) const;

  /// Finds a schedule. Refuses a name in `defines` that neither it nor the generator knows.
  NamedSchedule schedule(const ScheduleChoice& choice = {}) const;
  /// The same for several. With no choices it gives all that apply, the default first.
  std::vector<NamedSchedule> schedules(const std::vector<ScheduleChoice>& choices = {}) const;
  /// All that ship, whether or not they apply.
  std::vector<NamedSchedule> shipped() const;
  /// Whether the pipeline is a user's generator, for which no schedules ship.
  bool has_own_schedule() const;
  /// Whether such a generator has a schedule for the target. If not, its default is `auto`.
  bool schedules_itself() const;
  /// The text of the schedule `auto`, which rules choose for the workload's target and size, with no search.
  std::string auto_schedule() const;
  /// All that `defines` may set with these schedules.
  std::vector<std::string> parameter_names(const std::vector<NamedSchedule>& schedules) const;

  Schedule evaluate(const NamedSchedule& schedule) const;
  Kernel compile(const NamedSchedule& schedule) const;

  /// Whether a size, an input buffer or an output's size was given. If not, the generator's estimates decide.
  bool has_size() const;
  /// The shape of every input and output buffer. Nothing is allocated, so any size will do.
  std::map<std::string, Shape> shapes() const;
  /// The scalar inputs that were given. Those of `defines` have the widest type of their kind.
  Tensors scalars() const;
  /// The given buffers, seeded random ones for the rest, the scalars, and a tensor with no memory for each output whose
  /// size was given.
  Tensors inputs() const;

  /// `Kernel::prepare`, with the files' names in its errors.
  Tensors prepare(const Kernel& kernel, const Tensors& inputs) const;

 private:
  Algorithm build_algorithm();
  void note_images_by_name() const;
  NamedSchedule usual_for_generator() const;
  NamedSchedule find(const ScheduleChoice& choice) const;

  std::string pipeline_;
  WorkloadOptions options_;
  Pictures pictures_;
  Tensors buffers_;                            ///< The input buffers that were given, as the kernel takes them.
  std::map<std::string, std::string> labels_;  ///< What errors call those that came from files.
  std::string generator_;                      ///< Its key in the registry.
  Algorithm algorithm_;
  /// Remarks on sizes are made when the sizes are first needed.
  std::shared_ptr<std::once_flag> sizes_noted_ = std::make_shared<std::once_flag>();
};

}  // namespace weft
