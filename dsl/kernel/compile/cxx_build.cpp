#include "dsl/kernel/compile/cxx_build.h"

#include <dlfcn.h>
#include <unistd.h>
#include <weft/run_program.h>

#include <mutex>
#include <regex>
#include <sstream>

#include "dsl/kernel/algorithm/ir.h"
#include "runtime/cache/cache_store.h"
#include "runtime/host/parallel.h"
#include "runtime/io/file.h"
#include "runtime/io/file_uses.h"
#include "runtime/support/fail.h"

namespace weft {
namespace {

namespace fs = std::filesystem;
using Command = std::vector<std::string>;

constexpr std::size_t max_source_bytes = std::size_t{256} << 20;
constexpr std::size_t max_message_bytes = 16 << 10;

/// Stands before Halide.h in the build of extern functions, so that loading a kernel registers no generator.
constexpr const char* header_without_generators = R"(#include_next <Halide.h>
#undef HALIDE_REGISTER_GENERATOR
#undef HALIDE_REGISTER_GENERATOR_ALIAS
#define HALIDE_REGISTER_GENERATOR(...)
#define HALIDE_REGISTER_GENERATOR_ALIAS(...)
)";

fs::path halide_folder(const char* name) { return halide_library().parent_path().parent_path() / name; }

bool has_extension(const fs::path& file, const std::set<std::string>& extensions) {
  return extensions.contains(file.extension());
}

fs::path existing_file(const std::string& file) {
  if (!fs::is_regular_file(file)) fail(Error::bad_generator, "{}: there is no such file", file);
  return fs::canonical(fs::absolute(file).parent_path()) / fs::path(file).filename();
}

fs::path existing_folder(const char* flag, const std::string& folder) {
  if (!fs::is_directory(folder)) fail(Error::bad_generator, "{} {}: there is no such folder", flag, folder);
  return fs::canonical(folder);
}

[[noreturn]] void fail_build(const fs::path& source, const char* step, const std::string& output) {
  const std::string shown = output.substr(0, max_message_bytes);
  const auto says = [&](const char* pattern) { return std::regex_search(shown, std::regex(pattern)); };
  throw Error(Error::bad_generator,
              fmt::format("{} does not {}:\n{}{}", source.filename().string(), step, shown,
                          output.size() > max_message_bytes ? "..." : ""),
              says("fatal error: [^\n]*(No such file|file not found)") ? "name the header's folder with -I"
              : says("(cannot|unable to) find (library )?-l")          ? "name the library's folder with -L"
                                                                       : "");
}

/// Compiles one file into `product` in a cache entry, and knows which files that read.
struct Compilation {
  Command command;
  fs::path source;
  std::string product;
  fs::path own_headers;  ///< A folder in the cache, which never changes and so needs no watching.
  /// Runs only if the entry must be built. It may give an entry with a precompiled Halide.h.
  std::function<std::optional<CacheEntry>(const fs::path& folder)> precompile;

  /// Only a build can tell which headers it reads. So an entry whose headers have changed leads on to another, whose
  /// key has their present contents.
  CacheEntry run(const std::string& more_key = "") const {
    std::string key = fmt::format("{}\n{}\n{}\n{}\n{}\n{}\n", product, fmt::join(command, "\n"), more_key,
                                  compiler_environment(command[0]), source.string(), stamp_of({source}));
    while (true) {
      std::optional<std::string> own;
      CacheEntry entry = cached_folder(key, [&](const fs::path& folder) { own = build_in(fs::absolute(folder)); });
      // Even after a build of its own, the entry may be that of a quicker process.
      const std::string stored = read_file(entry.path() / "stamp", max_source_bytes);
      const std::string stamp = own == stored ? stored : stamp_of(read_paths(entry.path() / "watched"));
      if (stamp == stored) return entry;
      key += stamp;
    }
  }

  static Paths read_paths(const fs::path& file) {
    std::istringstream list(read_file(file, max_source_bytes));
    Paths paths;
    for (std::string path; std::getline(list, path, '\0');) paths.emplace_back(path);
    return paths;
  }

  static void write_paths(const fs::path& file, const Paths& paths) {
    std::string list;
    for (const fs::path& path : paths) list += path.string() + '\0';
    write_file(file, list);
  }

  /// Builds into a folder, with lists of the paths that were read and of those to watch. Returns the latter's stamp.
  std::string build_in(const fs::path& folder) const {
    const std::optional<CacheEntry> header = precompile ? precompile(folder) : std::nullopt;
    const std::chrono::nanoseconds start = file_time_now();
    Command whole = command;
    if (header) whole.insert(whole.end(), {"-include", header->path() / "Halide.h"});
    whole.insert(whole.end(),
                 {"-Wp,-v", "-MD", "-MT", "generator", "-MF", folder / "rule", "-o", folder / product, "-c", source});
    ProgramResult result = run_program(whole);
    Paths searched = take_search_folders(result.output);
    if (!result.succeeded) fail_build(source, "compile", result.output);
    searched.push_back(source.parent_path());
    Paths read = prerequisites(read_file(folder / "rule", max_source_bytes));
    const fs::path unwatched = header ? header->path() : own_headers;
    std::erase(searched, unwatched);
    std::erase(read, unwatched / "Halide.h");
    std::erase(read, unwatched / "Halide.h.gch");
    if (header) std::ranges::copy(read_paths(header->path() / "read"), std::back_inserter(read));
    const Paths watched = watched_paths(read, searched);
    std::string stamp = stamp_of(watched);
    // The compiler may have seen something else than the stamp did, so no later stamp must match.
    const bool has_lost_one = !std::ranges::all_of(read, [](const fs::path& file) { return fs::exists(file); });
    if (has_lost_one || has_changed_since(start, watched))
      stamp = fmt::format("changed {} {}", getpid(), start.count());
    if (product.ends_with(".gch")) write_file(folder / source.filename(), "#include <Halide.h>\n");
    write_paths(folder / "read", read);
    write_paths(folder / "watched", watched);
    write_file(folder / "stamp", stamp);
    return stamp;
  }
};

/// Whether nothing but standard headers comes before Halide.h, so that including it first changes nothing.
bool opens_with_halide(const fs::path& source) {
  static const std::regex halide(R"(\s*#\s*include\s*["<]Halide\.h[">])"), standard(R"(\s*#\s*include\s*<\w+>)");
  constexpr std::size_t longest = 200;  // std::regex recurses for each character.
  std::istringstream lines(read_file(source, max_source_bytes));
  bool in_comment = false;
  for (std::string line; std::getline(lines, line);) {
    line = line.substr(0, std::min(line.find("//"), line.size()));
    const std::size_t first = line.find_first_not_of(" \t\r");
    if (first == std::string::npos) continue;
    if (in_comment || line.compare(first, 2, "/*") == 0) {
      const std::size_t close = line.find("*/");
      in_comment = close == std::string::npos;
      if (!in_comment && line.find_first_not_of(" \t\r", close + 2) != std::string::npos) return false;
      continue;
    }
    line = line.substr(0, std::min(line.find_last_not_of(" \t\r") + 1, longest));
    if (!std::regex_match(line, standard)) return std::regex_match(line, halide);
  }
  return false;
}

/// Parsing Halide.h is most of a build. Precompiling it takes two builds' time and 150 MB, so it is done only for a
/// cache that will keep the result. `folder` is where the cache has put the build that asks.
std::optional<CacheEntry> precompile_halide(Command command, const fs::path& folder) try {
  constexpr std::uint64_t least_cache = std::uint64_t{1} << 30;
  if (cache_folder().empty() || !folder.string().starts_with(cache_folder().string())) return std::nullopt;
  if (cache_limit() < least_cache) return std::nullopt;
  const fs::path header = halide_folder("include") / "Halide.h";
  command.insert(command.end(), {"-x", "c++-header"});
  // Clang refuses the result if the header's date has changed.
  return Compilation{command, header, "Halide.h.gch"}.run(
      std::to_string(fs::last_write_time(header).time_since_epoch().count()));
} catch (const Error&) {
  return std::nullopt;  // The file's own build reports any fault that matters.
}

}  // namespace

fs::path halide_library() {
  Dl_info info;
  if (dladdr(reinterpret_cast<void*>(&Halide::get_host_target), &info) == 0) fail_internal("cannot find libHalide");
  return fs::canonical(info.dli_fname);
}

std::string cxx_compiler() {
  const char* chosen = std::getenv("WEFT_CXX");
  return chosen && *chosen ? chosen : "c++";
}

CxxBuild::CxxBuild(const std::string& file, const std::vector<std::string>& includes, const CxxOptions& options)
    : flags_(options.flags), libraries_(options.flags) {
  if (!has_extension(file, {".cpp", ".cc", ".cxx", ".C"})) {
    throw Error(Error::bad_generator, fmt::format("{} is not a C++ file", file),
                "a pipeline is a built-in's name, or a generator's .cpp file");
  }
  sources_.push_back(existing_file(file));
  for (const std::string& source : options.sources) {
    if (!has_extension(source, {".cpp", ".cc", ".cxx", ".C", ".c"})) {
      throw Error(Error::bad_generator, fmt::format("--source {} is neither a C++ nor a C file", source),
                  "give a library or an object with -l, and a header's folder with -I");
    }
    if (std::ranges::count(sources_, existing_file(source)) == 0) sources_.push_back(existing_file(source));
  }
  for (const std::string& folder : includes) includes_.push_back(existing_folder("-I", folder));
  Paths folders;
  for (const std::string& folder : options.library_folders) folders.push_back(existing_folder("-L", folder));
  for (const std::string& library : options.libraries) {
    if (library.empty()) fail(Error::bad_generator, "-l needs a library's name");
    if (library.find('/') == std::string::npos && !has_extension(library, {".so", ".a", ".o"})) {
      libraries_.push_back("-l" + library);
      for (const fs::path& folder : folders) linked_.push_back(folder / ("lib" + library + ".a"));
      continue;
    }
    const fs::path path = existing_file(library);
    libraries_.push_back(path);
    if (has_extension(path, {".a", ".o"})) {
      linked_.push_back(path);
    } else {
      libraries_.insert(libraries_.end(), {"-Xlinker", "-rpath", "-Xlinker", path.parent_path()});
    }
  }
  for (const fs::path& folder : folders)
    libraries_.insert(libraries_.end(), {"-L", folder, "-Xlinker", "-rpath", "-Xlinker", folder});
  if (!fs::exists(halide_folder("include") / "Halide.h")) {
    throw Error(Error::missing_dependency,
                fmt::format("Halide's headers are not in {}", halide_folder("include").string()),
                "install all of Halide, as 'pip install halide==21.0.0' does");
  }
}

CacheEntry CxxBuild::compile(const fs::path& source, const fs::path& own_headers) const {
  const bool is_c = source.extension() == ".c";
  Command flags = {cxx_compiler(), is_c ? "-std=gnu17" : "-std=c++20", "-O0", "-w", "-fPIC", "-pipe"};
  // A section for each function lets the linker drop those that build the graph, with their calls of libHalide.
  if (!own_headers.empty())
    flags.insert(flags.end(), {"-O3", "-ffunction-sections", "-fdata-sections", "-I", own_headers});
  flags.insert(flags.end(), flags_.begin(), flags_.end());
  for (const char* folder : {"include", "share/tools"}) flags.insert(flags.end(), {"-isystem", halide_folder(folder)});
  Compilation compilation{flags, source, "object.o", own_headers};
  for (const fs::path& folder : includes_) compilation.command.insert(compilation.command.end(), {"-I", folder});
  compilation.command.insert(compilation.command.end(), {"-x", is_c ? "c" : "c++"});
  const auto hides_halide = [](const fs::path& folder) {
    return fs::exists(folder / "Halide.h") && !fs::equivalent(folder, halide_folder("include"));
  };
  if (own_headers.empty() && !hides_halide(source.parent_path()) && std::ranges::none_of(includes_, hides_halide)) {
    compilation.precompile = [&](const fs::path& folder) {
      static std::mutex one_at_a_time;
      const std::lock_guard lock(one_at_a_time);
      return opens_with_halide(source) ? precompile_halide(flags, folder) : std::nullopt;
    };
  }
  return compilation.run();
}

CacheEntry CxxBuild::combine(const fs::path& own_headers) const {
  const bool is_shared = own_headers.empty();
  const std::string product = is_shared ? "generator.so" : "externs.a";
  const std::vector<CacheEntry> entries =
      map_in_parallel(sources_.size(), [&](std::size_t i) { return compile(sources_[i], own_headers); });
  std::string key = fmt::format("{}\n{}\n{}\n{}", product, compiler_environment(cxx_compiler()),
                                fmt::join(libraries_, "\n"), stamp_of(linked_));
  std::ranges::for_each(linked_, note_input);
  Paths objects;
  for (const CacheEntry& entry : entries) {
    std::ranges::for_each(Compilation::read_paths(entry.path() / "read"), note_input);
    key += content_hash(read_file(objects.emplace_back(entry.path() / "object.o"), max_source_bytes));
  }
  return cached_folder(key, [&](const fs::path& folder) {
    // Binding its own symbols first keeps its classes apart from those of the same name elsewhere in the process.
    Command command = is_shared ? Command{cxx_compiler(), "-shared", "-Wl,-Bsymbolic", "-o"} : Command{"ar", "qcD"};
    command.push_back(fs::absolute(folder) / product);
    command.insert(command.end(), objects.begin(), objects.end());
    if (is_shared) command.insert(command.end(), libraries_.begin(), libraries_.end());
    const ProgramResult result = run_program(command);
    if (!result.succeeded) fail_build(sources_[0], "link", result.output);
  });
}

CacheEntry CxxBuild::generators() const { return combine({}); }

CacheEntry CxxBuild::externs() const {
  const CacheEntry header = cached_folder(header_without_generators, [](const fs::path& folder) {
    write_file(folder / "Halide.h", header_without_generators);
  });
  return combine(header.path());
}

}  // namespace weft
