#include "dsl/kernel/compile/header_watch.h"

#include <sys/stat.h>
#include <unistd.h>

#include <ctime>
#include <set>
#include <sstream>

#include "runtime/cache/cache.h"
#include "runtime/io/file.h"
#include "runtime/io/file_uses.h"
#include "runtime/support/fail.h"

namespace weft {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_source_bytes = std::size_t{256} << 20;
constexpr const char* include_variables[] = {"CPATH", "CPLUS_INCLUDE_PATH"};

/// An empty item of the list means the working folder.
Paths folders_in(const char* variable) {
  const char* value = std::getenv(variable);
  std::istringstream list(value != nullptr && *value != '\0' ? std::string(value) + ":" : "");
  Paths folders;
  for (std::string folder; std::getline(list, folder, ':');) folders.emplace_back(folder.empty() ? "." : folder);
  return folders;
}

std::chrono::nanoseconds duration_of(const timespec& time) {
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

struct HeaderName {
  std::string name;
  bool is_quoted = false;
};

/// The operands of #include, __has_include and their _next forms. Those in comments and dead branches do no harm.
std::vector<HeaderName> headers_named_in(const std::string& source) {
  constexpr std::string_view keyword = "include", suffix = "_next";
  std::vector<HeaderName> names;
  for (std::size_t at = source.find(keyword); at != std::string::npos; at = source.find(keyword, at)) {
    at += keyword.size();
    if (source.compare(at, suffix.size(), suffix) == 0) at += suffix.size();
    const std::size_t open = source.find_first_not_of(" \t(\\\r\n", at);
    if (open == std::string::npos || (source[open] != '"' && source[open] != '<')) continue;
    const bool is_quoted = source[open] == '"';
    const std::size_t close = source.find_first_of(is_quoted ? "\"\n" : ">\n", open + 1);
    if (close == std::string::npos || source[close] == '\n') continue;
    names.push_back({source.substr(open + 1, close - open - 1), is_quoted});
  }
  return names;
}

bool is_file(const fs::path& path) {
  std::error_code missing;
  return fs::is_regular_file(path, missing);
}

}  // namespace

/// The compiler escapes a blank in a name, and doubles any backslashes before one. A line's end in a name is left as
/// it is.
Paths prerequisites(const std::string& rule) {
  std::vector<std::string> words(1);
  for (std::size_t i = rule.find(':') + 1; i + 1 < rule.size(); ++i) {
    const std::string pair = rule.substr(i, 2);
    const std::size_t after = std::min(rule.find_first_not_of('\\', i), rule.size());
    if (after > i && (rule[after] == ' ' || rule[after] == '\t')) {
      words.back() += std::string((after - i) / 2, '\\') + rule[after];
      i = after;
    } else if (pair == "\\#" || pair == "$$") {
      words.back() += rule[++i];
    } else if (pair == "\\\n" || rule[i] == ' ') {
      words.emplace_back();
      if (pair == "\\\n") ++i;
    } else {
      words.back() += rule[i];
    }
  }
  std::erase(words, "");
  return {words.begin(), words.end()};
}

Paths take_search_folders(std::string& output) {
  // The words around the list are translated, but each folder is indented by one space, and one line closes the list.
  const std::size_t heading = output.find("<...>");
  if (heading == std::string::npos) return {};
  std::istringstream lines(output.substr(heading));
  std::string line;
  std::getline(lines, line);
  Paths folders;
  while (std::getline(lines, line) && line.starts_with(' ')) folders.emplace_back(line.substr(1));
  output.assign(std::istreambuf_iterator<char>(lines), {});
  return folders;
}

std::string compiler_environment(const std::string& compiler) {
  std::string text;
  for (const char* variable : include_variables) {
    for (const fs::path& folder : folders_in(variable)) text += fmt::format("{} {}\n", variable, folder.string());
  }
  for (const fs::path& folder : compiler.find('/') == std::string::npos ? folders_in("PATH") : Paths{"."}) {
    const fs::path program = folder / compiler;
    struct stat status{};
    if (access(program.c_str(), X_OK) != 0 || stat(program.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
    return text + fmt::format("{} {} {}\n", resolve_links(program).string(), status.st_size,
                              duration_of(status.st_mtim).count());
  }
  return text;
}

Paths watched_paths(const Paths& read, Paths folders) {
  // The compiler leaves a folder that does not exist yet out of its list.
  for (const char* variable : include_variables) std::ranges::copy(folders_in(variable), std::back_inserter(folders));
  std::set<std::string> watched, names;
  for (const fs::path& file : read) {
    watched.insert(file);
    for (const auto& [name, is_quoted] : headers_named_in(is_file(file) ? read_file(file, max_source_bytes) : "")) {
      names.insert(name);
      if (is_quoted) watched.insert(file.parent_path() / name);
    }
    // A macro may have given this file's name.
    for (const fs::path& folder : folders) {
      const fs::path name = file.lexically_relative(folder);
      if (!name.empty() && *name.begin() != "..") names.insert(name);
    }
  }
  for (const fs::path& folder : folders) {
    for (const std::string& name : names) watched.insert(folder / name);
  }
  return {watched.begin(), watched.end()};
}

std::string stamp_of(const Paths& paths) {
  const UntrackedReads untracked;
  std::string stamp;
  for (const fs::path& path : paths) {
    if (is_file(path)) stamp += fmt::format("{} {}\n", content_hash(read_file(path, max_source_bytes)), path.string());
  }
  return stamp;
}

std::chrono::nanoseconds file_time_now() {
  timespec now{};
  clock_gettime(CLOCK_REALTIME_COARSE, &now);
  return duration_of(now);
}

bool has_changed_since(std::chrono::nanoseconds start, const Paths& paths) {
  // A time far ahead comes from another machine's clock, and would otherwise make every build look changed.
  const std::chrono::nanoseconds end = file_time_now() + std::chrono::minutes(1);
  const auto is_recent = [&](const struct stat& status) {
    return duration_of(status.st_ctim) >= start && duration_of(status.st_ctim) <= end;
  };
  for (const fs::path& path : paths) {
    struct stat status{};
    if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
    if (is_recent(status)) return true;
    for (fs::path part = path; part.has_relative_path(); part = part.parent_path()) {
      if (lstat(part.c_str(), &status) == 0 && S_ISLNK(status.st_mode) && is_recent(status)) return true;
    }
  }
  return false;
}

}  // namespace weft
