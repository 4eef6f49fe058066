#include <weft/describe.h>

#include <mutex>

#include "dsl/tools/catalog/arguments.h"
#include "dsl/tools/catalog/picture_folder.h"
#include "runtime/io/picture_file.h"

namespace weft {
namespace {

/// What pictures of one depth and one number of channels share.
struct Compiled {
  Workload workload;
  Kernel kernel;
};

}  // namespace

FolderRunResult run_folder(const std::string& pipeline, const WorkloadOptions& options,
                           const ScheduleChoice& schedule) {
  require_device(options.target);
  // An error in finding the generator must not be taken for its refusal of one picture.
  find_generator(pipeline, options);
  std::mutex mutex;
  std::map<std::pair<DType, std::int64_t>, Compiled> kinds;
  const auto compiled_for = [&](const FolderPicture& picture) -> const Compiled& {
    const std::pair kind(picture.file.tensor.type(), channels_of(picture.file.tensor.shape()));
    const std::lock_guard lock(mutex);
    if (const auto found = kinds.find(kind); found != kinds.end()) return found->second;
    const Workload workload(pipeline, picture.options);
    return kinds.emplace(kind, Compiled{workload, workload.compile(workload.schedule(schedule))}).first->second;
  };
  return run_each_picture(options, [&](const FolderPicture& picture) {
    const auto& [first, kernel] = compiled_for(picture);
    const Workload workload = first.with_picture(input_of_folder(options, signature(first.algorithm())), picture.file);
    return BoundRun{kernel, workload.prepare(kernel, workload.inputs()), workload.pictures()};
  });
}

}  // namespace weft
