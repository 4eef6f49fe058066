#include "dsl/tools/catalog/picture_folder.h"

#include <weft/progress.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <mutex>

#include "dsl/tools/catalog/arguments.h"
#include "runtime/host/parallel.h"
#include "runtime/io/file_uses.h"
#include "runtime/io/formats.h"
#include "runtime/kernel/kernel_state.h"
#include "runtime/support/fail.h"

namespace weft {
namespace {

namespace fs = std::filesystem;

bool is_folder(const fs::path& path) {
  std::error_code missing;
  return fs::is_directory(path, missing);
}

/// The path in `PATH` or `NAME=PATH`.
fs::path path_in(const std::string& text) {
  const std::size_t equals = text.find('=');
  const bool is_named = equals != std::string::npos && equals < text.find('/') && !is_folder(text);
  return is_named ? text.substr(equals + 1) : text;
}

bool names_a_folder(const std::string& text) { return is_folder(path_in(text)); }

/// Returns the folder of the input pictures.
fs::path check_folders(const WorkloadOptions& options) {
  if (const auto count = std::ranges::count_if(options.input_files, names_a_folder); count != 1)
    fail("{} of the inputs are folders, and a run takes one", count);
  const fs::path input = path_in(*std::ranges::find_if(options.input_files, names_a_folder));
  for (const std::string& text : options.output_files) {
    const fs::path output = path_in(text);
    std::error_code missing;
    if (!is_folder(output) && (output.empty() || fs::exists(output, missing) || names_a_tensor_file(output))) {
      throw Error(Error::bad_argument,
                  fmt::format("the input {} is a folder, but -o '{}' is not", input.string(), text),
                  "name a folder for the results, which is made if it is missing");
    }
    if (fs::equivalent(input, output, missing)) {
      throw Error(Error::cannot_write,
                  fmt::format("{}: cannot write: the results would replace the pictures", output.string()),
                  "name another folder");
    }
  }
  return input;
}

/// Returns the pictures, and lists the other entries in `skipped`.
std::vector<fs::path> find_pictures(const fs::path& folder, std::vector<std::string>& skipped) {
  std::error_code error;
  const fs::directory_iterator entries(folder, error);
  if (error) fail(Error::bad_file, "{}: cannot list the folder: {}", folder.string(), error.message());
  std::vector<fs::path> pictures;
  for (const fs::directory_entry& entry : std::set<fs::directory_entry>(entries, {})) {
    if (entry.path().filename().string().starts_with('.')) continue;
    // A pipe would wait for its writer. A broken link stays, so that its error is reported.
    if (names_a_picture(entry.path()) && !entry.is_directory(error) && !entry.is_other(error)) {
      pictures.push_back(entry.path());
    } else {
      skipped.push_back(entry.path().string());
    }
  }
  if (pictures.empty()) fail(Error::bad_file, "{}: the folder has no .jpg, .jpeg or .png file", folder.string());
  return pictures;
}

WorkloadOptions options_for(const fs::path& picture, WorkloadOptions options) {
  const auto descend = [&](std::string& text) { text = (text / picture.filename()).string(); };
  descend(*std::ranges::find_if(options.input_files, names_a_folder));
  std::ranges::for_each(options.output_files, descend);
  if (!names_a_jpeg(picture)) options.quality.reset();
  return options;
}

/// Whether an error that follows the reading of a picture may be due to that picture.
bool may_be_pictures_fault(const Error& error) {
  constexpr Error::Code codes[] = {Error::bad_generator, Error::bad_tensor, Error::rejected_size, Error::cannot_write,
                                   Error::memory_limit};
  return std::ranges::count(codes, error.code()) > 0;
}

void launch_and_write(const BoundRun& run, const WorkloadOptions& options) {
  const OutputFiles files(options.output_files,
                          argument_names(manifest_of(run.kernel).signature, Argument::Kind::output), options.quality);
  run.kernel.launch(run.arguments);
  for (const auto& [name, path] : files.paths()) {
    const fs::path folder = fs::path(path).parent_path();
    std::error_code error;
    fs::create_directories(folder, error);
    if (error) fail("{}: cannot make the folder: {}", folder.string(), error.message());
  }
  files.write(run.pictures.for_files(run.arguments), run.pictures);
}

std::optional<Error> run_picture(const fs::path& path, const WorkloadOptions& options,
                                 const std::function<BoundRun(const FolderPicture&)>& bind) {
  std::optional<FolderPicture> picture;
  try {
    const TensorFile file = read_tensor_file(path);
    if (!file.picture) fail(Error::bad_file, "{}: it is not a JPEG or PNG file, despite its name", path.string());
    picture = {file, options_for(path, options)};
    launch_and_write(bind(*picture), picture->options);
    return std::nullopt;
  } catch (const Error& error) {
    if (picture && !may_be_pictures_fault(error)) throw;
    return error;
  }
}

}  // namespace

bool has_input_folder(const WorkloadOptions& options) {
  return std::ranges::any_of(options.input_files, names_a_folder);
}

std::string input_of_folder(const WorkloadOptions& options, const Signature& signature) {
  std::vector<std::string> inputs = argument_names(signature, Argument::Kind::input);
  std::erase_if(inputs, [&](const std::string& input) { return options.inputs.contains(input); });
  const auto files = assign_files(options.input_files, inputs, "input");
  return std::ranges::find_if(files, [](const auto& file) { return is_folder(file.second); })->first;
}

FolderRunResult run_each_picture(const WorkloadOptions& options,
                                 const std::function<BoundRun(const FolderPicture&)>& bind) {
  const auto start = std::chrono::steady_clock::now();
  FolderRunResult result;
  const std::vector<fs::path> pictures = find_pictures(check_folders(options), result.skipped);
  check_quality(options.quality, !options.output_files.empty() && std::ranges::any_of(pictures, names_a_jpeg));
  // An output may be a link to a picture that has not been read yet.
  for (const fs::path& picture : pictures) note_input(picture);

  std::mutex mutex;
  std::set<std::string> said;
  WorkloadOptions shared = options;
  shared.on_note = [&](const std::string& note) {
    const std::lock_guard lock(mutex);
    if (options.on_note && said.insert(note).second) options.on_note(note);
  };
  ProgressStep step("running the pictures", pictures.size());
  const std::vector<std::optional<Error>> errors = map_in_parallel(pictures.size(), [&](std::size_t i) {
    std::optional<Error> error = run_picture(pictures[i], shared, bind);
    step.advance();
    return error;
  });
  for (std::size_t i = 0; i < pictures.size(); ++i) {
    if (const std::optional<Error>& error = errors[i]) {
      result.failures.push_back({pictures[i].string(), *error});
    } else {
      result.pictures.push_back(pictures[i].string());
    }
  }
  result.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return result;
}

}  // namespace weft
