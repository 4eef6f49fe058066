#include "dsl/kernel/compile/generator_file.h"

#include <cxxabi.h>
#include <dlfcn.h>
#include <unistd.h>
#include <weft/describe.h>
#include <weft/run_program.h>

#include <regex>
#include <sstream>

#include "dsl/kernel/algorithm/ir.h"
#include "dsl/kernel/algorithm/registry.h"
#include "dsl/kernel/compile/compile_job.h"
#include "dsl/kernel/compile/header_watch.h"
#include "runtime/cache/cache.h"
#include "runtime/io/file.h"
#include "runtime/io/file_uses.h"
#include "runtime/kernel/library.h"
#include "runtime/support/diagnostic.h"
#include "runtime/support/fail.h"

namespace weft {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_source_bytes = std::size_t{256} << 20;
constexpr std::size_t max_message_bytes = 16 << 10;

/// The file, and the generator's name if one is given.
std::pair<std::string, std::string> split_pipeline(const std::string& pipeline) {
  const std::size_t colon = pipeline.rfind(':');
  std::error_code ignored;
  if (colon == std::string::npos || pipeline.find_first_of("./", colon) != std::string::npos ||
      fs::exists(pipeline, ignored)) {
    return {pipeline, ""};
  }
  return {pipeline.substr(0, colon), pipeline.substr(colon + 1)};
}

std::vector<std::string> compiler_command(const std::vector<fs::path>& includes) {
  const fs::path halide = halide_library().parent_path().parent_path();
  if (!fs::exists(halide / "include/Halide.h")) {
    throw Error(Error::missing_dependency, fmt::format("Halide's headers are not in {}", (halide / "include").string()),
                "install all of Halide, as 'pip install halide==21.0.0' does");
  }
  const char* chosen = std::getenv("WEFT_CXX");
  // A generator only builds a graph, so optimising it would cost more than it saves. Binding its own symbols first
  // keeps its classes apart from those of the same name elsewhere in the process.
  std::vector<std::string> command = {
      chosen && *chosen ? chosen : "c++", "-std=c++20", "-O0", "-w", "-fPIC", "-shared", "-Wl,-Bsymbolic"};
  for (const fs::path& folder : includes) command.insert(command.end(), {"-I", folder});
  for (const char* folder : {"include", "share/tools"}) command.insert(command.end(), {"-isystem", halide / folder});
  return command;
}

/// Returns the folders in which the compiler looked for headers.
Paths run_compiler(std::vector<std::string> command, const fs::path& source, const fs::path& folder) {
  command.insert(command.end(), {"-Wp,-v", "-MD", "-MT", "generator", "-MF", folder / "rule", "-o",
                                 folder / "generator.so", "-x", "c++", source});
  ProgramResult result = run_program(command);
  Paths searched = take_search_folders(result.output);
  if (result.succeeded) return searched;
  const bool lacks_header = std::regex_search(result.output.substr(0, max_message_bytes),
                                              std::regex("fatal error: [^\n]*(No such file|file not found)"));
  throw Error(
      Error::bad_generator,
      fmt::format("{} does not compile:\n{}{}", source.filename().string(), result.output.substr(0, max_message_bytes),
                  result.output.size() > max_message_bytes ? "..." : ""),
      lacks_header ? "name the header's folder with -I" : "");
}

Paths files_read(const fs::path& folder) { return prerequisites(read_file(folder / "rule", max_source_bytes)); }

/// Builds into a folder, with a list of the paths to watch and their stamp, which it returns.
std::string build_in(const fs::path& folder, const std::vector<std::string>& command, const fs::path& source) {
  const std::chrono::nanoseconds start = file_time_now();
  Paths searched = run_compiler(command, source, folder);
  searched.push_back(source.parent_path());
  const Paths read = files_read(folder), watched = watched_paths(read, searched);
  std::string list, stamp = stamp_of(watched);
  for (const fs::path& path : watched) list += path.string() + '\0';
  // The compiler may have seen something else than the stamp did, so no later stamp must match.
  const bool has_lost_one = !std::ranges::all_of(read, [](const fs::path& file) { return fs::exists(file); });
  if (has_lost_one || has_changed_since(start, watched)) stamp = fmt::format("changed {} {}", getpid(), start.count());
  write_file(folder / "watched", list);
  write_file(folder / "stamp", stamp);
  return stamp;
}

std::string present_stamp(const fs::path& folder) {
  std::istringstream list(read_file(folder / "watched", max_source_bytes));
  Paths watched;
  for (std::string path; std::getline(list, path, '\0');) watched.emplace_back(path);
  return stamp_of(watched);
}

/// Only a build can tell which headers it reads. So an entry whose headers have changed leads on to another, whose key
/// has their present contents.
CacheEntry build(const fs::path& source, const std::vector<fs::path>& includes) {
  const std::vector<std::string> command = compiler_command(includes);
  std::string key = fmt::format("generator\n{}.{}.{}\n{}\n{}\n{}\n{}\n", HALIDE_VERSION_MAJOR, HALIDE_VERSION_MINOR,
                                HALIDE_VERSION_PATCH, fmt::join(command, "\n"), compiler_environment(command[0]),
                                source.string(), content_hash(read_file(source, max_source_bytes)));
  while (true) {
    std::optional<std::string> own;
    const CacheEntry entry =
        cached_folder(key, [&](const fs::path& folder) { own = build_in(fs::absolute(folder), command, source); });
    // Even after a build of its own, the entry may be that of a quicker process.
    const std::string stored = read_file(entry.path() / "stamp", max_source_bytes);
    const std::string stamp = own == stored ? stored : present_stamp(entry.path());
    if (stamp == stored) {
      std::ranges::for_each(files_read(entry.path()), note_input);
      return entry;
    }
    key += stamp;
  }
}

std::string demangled(const std::string& symbol) {
  const std::unique_ptr<char, decltype(&std::free)> name(
      symbol.starts_with("_Z") ? abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr) : nullptr, &std::free);
  return name ? name.get() : symbol;
}

/// A file that this process has loaded. Its entry is kept, since workers load it again from there.
struct LoadedFile {
  CacheEntry entry;
  std::vector<std::string> keys;
};

/// By the name of the entry's folder. Hold `lock_generators`.
std::map<std::string, LoadedFile>& loaded_files() {
  static std::map<std::string, LoadedFile> files;
  return files;
}

/// Runs a user's C++ in a worker. If it crashes or never ends, throws an Error that says so of `what`.
template <auto job, class... Arguments>
void run_user_code(const std::string& what, const Arguments&... arguments) try {
  Worker().run<job>(compile_limits(), arguments...);
} catch (const WorkerFailure& failure) {
  throw Error(Error::bad_generator,
              fmt::format("{} {}", what,
                          failure.code() == Error::crash ? "crashed or exited" : "passed the limit on time or memory"),
              "the fault is in the generator's own C++");
}

void take_step(const fs::path& folder, GeneratorStep step, const std::string& key, const GeneratorOptions& options) {
  load_built_generators(folder);
  try {
    if (step == GeneratorStep::param_names) generator_param_names(key);
    if (step == GeneratorStep::input_names) generator_input_names(key, options);
    if (step == GeneratorStep::algorithm) static_cast<void>(Algorithm(key, options));
  } catch (const std::exception&) {
    return;  // The host meets the same exception when it takes the step itself.
  }
}

std::vector<std::string> load(const std::string& file, const CacheEntry& entry) {
  const auto lock = lock_generators();
  const std::string tag = entry.path().filename();
  if (const auto loaded = loaded_files().find(tag); loaded != loaded_files().end()) {
    loaded->second.entry = entry;  // The earlier one may be in a cache that has since been deleted.
    return loaded->second.keys;
  }
  try {
    run_user_code<load_built_generators>(file + ", on being loaded,", entry.path());
  } catch (const Error& error) {
    const std::string mark = "undefined symbol: ";  // As the loader words it.
    const std::size_t symbol = error.cause().find(mark);
    if (error.code() != Error::bad_file) throw;
    if (symbol == std::string::npos) throw Error(Error::bad_generator, error.cause(), error.hint());
    throw Error(Error::bad_generator,
                fmt::format("{} uses {}, which it does not define", file,
                            demangled(error.cause().substr(symbol + mark.size()))),
                "Weft builds this one file, so #include the definition");
  }
  return loaded_files().emplace(tag, LoadedFile{entry, load_built_generators(entry.path())}).first->second.keys;
}

}  // namespace

std::vector<std::string> load_built_generators(const fs::path& folder) {
  // Halide's Funcs outlive any point at which the code that made them could be unloaded.
  static auto& libraries = *new std::vector<Library>();
  return adopt_generators(folder.filename(), [&] { libraries.emplace_back(folder / "generator.so"); });
}

std::optional<fs::path> folder_of_generator(const std::string& key) {
  const auto lock = lock_generators();
  for (const auto& [tag, file] : loaded_files()) {
    if (std::ranges::count(file.keys, key) > 0) return file.entry.path();
  }
  return std::nullopt;
}

void rehearse_generator(const std::string& what, GeneratorStep step, const std::string& key,
                        const GeneratorOptions& options) {
  if (const auto folder = folder_of_generator(key)) run_user_code<take_step>(what, *folder, step, key, options);
}

fs::path halide_library() {
  Dl_info info;
  if (dladdr(reinterpret_cast<void*>(&Halide::get_host_target), &info) == 0) fail_internal("cannot find libHalide");
  return fs::canonical(info.dli_fname);
}

bool is_generator_file(const std::string& pipeline) { return pipeline.find_first_of("./") != std::string::npos; }

std::string load_generator_file(const std::string& pipeline, const std::vector<std::string>& includes) {
  const auto [file, chosen] = split_pipeline(pipeline);
  const std::string extension = fs::path(file).extension();
  if (!std::set<std::string>{".cpp", ".cc", ".cxx", ".C"}.contains(extension)) {
    throw Error(Error::bad_generator, fmt::format("{} is not a C++ file", file),
                "a pipeline is a built-in's name, or a generator's .cpp file");
  }
  if (!fs::is_regular_file(file)) fail(Error::bad_generator, "{}: there is no such file", file);
  std::vector<fs::path> folders;
  for (const std::string& folder : includes) {
    if (!fs::is_directory(folder)) fail(Error::bad_generator, "-I {}: there is no such folder", folder);
    folders.push_back(fs::canonical(folder));
  }
  const fs::path source = fs::canonical(fs::absolute(file).parent_path()) / fs::path(file).filename();

  std::vector<std::string> names;
  const std::vector<std::string> keys = load(file, build(source, folders));
  for (const std::string& key : keys) {
    if (names.emplace_back(generator_name(key)) == chosen || (chosen.empty() && keys.size() == 1)) return key;
  }
  if (keys.empty())
    throw Error(Error::bad_generator, fmt::format("{} registers no generator", file),
                "add HALIDE_REGISTER_GENERATOR(Class, name)");
  if (!chosen.empty())
    throw Error(Error::bad_argument, fmt::format("{} has no generator called '{}'", file, chosen),
                suggest(chosen, names, "generators"));
  throw Error(Error::bad_argument, fmt::format("{} has several generators: {}", file, fmt::join(names, ", ")),
              fmt::format("choose one, as in {}:{}", file, names[0]));
}

}  // namespace weft
