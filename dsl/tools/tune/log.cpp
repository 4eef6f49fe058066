#include "dsl/tools/tune/log.h"

#include <fcntl.h>
#include <unistd.h>
#include <weft/json.h>

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>

#include <ranges>

#include "runtime/io/outputs.h"
#include "runtime/support/fail.h"

namespace weft::tune {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* format_field = "weft_tune_log";
constexpr int version = 1;

std::string one_line(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

/// Whether a list such as "a=1, b=2" has all of a recorded one. A generator may gain parameters after a log was made.
bool has_parameters(const std::string& list, const std::string& recorded) {
  constexpr std::string_view comma = ", ";
  return std::ranges::all_of(std::views::split(recorded, comma), [&](const auto& part) {
    return fmt::format(", {}, ", list).find(fmt::format(", {}, ", std::string(part.begin(), part.end()))) !=
           std::string::npos;
  });
}

void check_header(const std::string& path, const std::string& line, const Json& expected) {
  std::optional<JsonField> header;
  try {
    header = JsonField::parse(line);
    (*header)[format_field].check_version(version);
  } catch (const Error& error) {
    if (error.code() == Error::newer_version) throw error.within(path);
    throw Error(Error::bad_file, fmt::format("{} is not a log of weft tune", path), "name a new file");
  }
  for (const auto& [name, value] : expected.items()) {
    const JsonField found = (*header)[name];
    if (found.dump() == one_line(value) || (!found && (name == "target" || name == "schedule_params"))) continue;
    if (name == "parameters" && found && has_parameters(value, found.text())) continue;
    throw Error(Error::bad_file,
                fmt::format("{} is the log of another search: its {} is {}, and this one's is {}", path, name,
                            found.dump(), one_line(value)),
                "name a new file");
  }
}

}  // namespace

std::string to_json(const Trial& trial) {
  Json json = {{"at", trial.at}, {"origin", trial.origin}, {"verdict", name_of(trial.verdict)}};
  if (trial.verdict == Verdict::timed) json.update({{"seconds", trial.seconds}, {"score", trial.score}});
  if (trial.verdict == Verdict::timed && trial.times.size() > 1) json["times"] = trial.times;
  if (!trial.detail.empty()) json["detail"] = trial.detail;
  json.update({{"operations", trial.operations},
               {"bytes_moved", trial.bytes_moved},
               {"parent", trial.parent},
               {"genes", trial.genes},
               {"schedule", trial.schedule}});
  return one_line(json);
}

Trial parse_trial(const std::string& line) {
  const JsonField json = JsonField::parse(line);
  const auto number = [&](const char* key, double if_absent = 0) { return json[key] ? json[key].number() : if_absent; };
  const auto integer = [](const JsonField& field) { return static_cast<int>(field.integer(INT32_MIN, INT32_MAX)); };
  Trial trial;
  trial.verdict = static_cast<Verdict>(json["verdict"].choice(verdict_names));
  trial.origin = json["origin"].text();
  trial.schedule = json["schedule"].text();
  trial.at = json["at"].number();
  if (json["genes"]) json["genes"].for_each_member([&](auto& name, auto& gene) { trial.genes[name] = integer(gene); });
  if (json["parent"]) trial.parent = integer(json["parent"]);
  if (json["detail"]) trial.detail = json["detail"].text();
  trial.seconds = number("seconds");
  for (const JsonField& time : json["times"].items_if_present()) trial.times.push_back(time.number());
  if (trial.times.empty() && trial.verdict == Verdict::timed) trial.times = {trial.seconds};
  trial.score = number("score", trial.seconds);
  trial.operations = number("operations");
  trial.bytes_moved = number("bytes_moved");
  if (trial.verdict == Verdict::timed && std::min(trial.seconds, trial.score) <= 0) fail("its time is not positive");
  return trial;
}

Log::Log(std::filesystem::path path, const Conditions& conditions) : path_(std::move(path)) {
  if (path_.empty()) return;
  claim_output(path_, "the log");
  file_.reset(std::fopen(path_.c_str(), "ae"));
  if (!file_) fail(Error::cannot_write, "cannot write {}: {}", path_.string(), std::strerror(errno));
  std::error_code ignored;
  const bool is_regular = std::filesystem::is_regular_file(path_, ignored);
  const std::string text = is_regular ? read_existing_output(path_) : "";
  // Only now, since closing any descriptor of the file gives the lock up.
  if (is_regular && lockf(fileno(file_.get()), F_TLOCK, 0) != 0 && (errno == EACCES || errno == EAGAIN)) {
    throw Error(Error::bad_file, fmt::format("{} is in use by another search", path_.string()), "name another file");
  }

  Json header = {{format_field, version}};
  header.update(Json(conditions));
  std::size_t whole = 0;  // The bytes that stay.
  if (!one_line(header).starts_with(text)) {
    whole = std::min(text.find('\n'), text.size());
    check_header(path_, text.substr(0, whole), header);
  }
  for (int number = 2; whole > 0 && whole + 1 < text.size(); ++number) {
    const std::size_t end = std::min(text.find('\n', whole + 1), text.size());
    const std::string line = text.substr(whole + 1, end - whole - 1);
    try {
      if (line.find_first_not_of(" \t\r") != std::string::npos) {
        Trial trial = parse_trial(line);
        if (trial.parent >= std::ssize(earlier_)) trial.parent = -1;
        earlier_.push_back(trial);
      }
    } catch (const Error& error) {
      if (end == text.size()) break;
      throw Error(Error::bad_file,
                  fmt::format("{}:{}: this line is no trial: {}", path_.string(), number, error.cause()),
                  "delete it, or name a new file");
    }
    whole = end;
  }
  if (is_regular && ftruncate(fileno(file_.get()), static_cast<off_t>(whole)) != 0) {
    fail(Error::cannot_write, "cannot write {}: {}", path_.string(), std::strerror(errno));
  }
  append(whole == 0 ? one_line(header) : "");
}

void Log::add(const Trial& trial) {
  if (file_) append(to_json(trial));
}

void Log::append(const std::string& line) {
  if (std::fputs((line + "\n").c_str(), file_.get()) < 0 || std::fflush(file_.get()) != 0) {
    fail(Error::cannot_write, "cannot write {}: {}", path_.string(), std::strerror(errno));
  }
}

}  // namespace weft::tune
