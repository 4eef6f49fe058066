#pragma once

// All that Weft writes in the schedule language is written here: the planner's and the tuner's files, exports and
// printed Schedules. The writer lays statements out and checks nothing, since the tuner writes thousands of candidates
// and evaluates few. Names and expressions are given as the language spells them, which `to_string(Term)` can do.

#include <weft/schedule.h>

#include <cstdint>
#include <deque>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace weft {

/// Calls that follow one another on a subject, as in `.split(x, xo, xi, 8).vectorize(xi)`.
class Chain {
 public:
  /// An argument is an integer, an expression, or a vector of expressions. An empty string is left out.
  template <class... Arguments>
  Chain& add(std::string_view directive, const Arguments&... arguments) {
    std::string& call = calls_.emplace_back(directive) += '(';
    (put(call, arguments), ...);
    call += ')';
    return *this;
  }
  Chain& add(const Chain& more);
  /// Takes out the calls of these directives.
  void remove(const std::set<std::string>& directives);

  bool empty() const { return calls_.empty(); }

 private:
  friend class ScheduleWriter;

  static void put(std::string& call, std::string_view argument);
  static void put(std::string& call, std::int64_t argument);
  static void put(std::string& call, const std::vector<std::string>& arguments);

  std::vector<std::string> calls_;
};

class ScheduleWriter {
 public:
  /// One line, which no text can break out of.
  void comment(std::string text);
  /// Conditions for a `requires` each, and then an empty line.
  void require(const std::vector<std::string>& conditions);
  void param(const std::string& name, std::int64_t value, const std::vector<int>& choices);
  /// `left` is a name, or a declaration such as `const int threads`.
  void assign(const std::string& left, const std::string& value);

  /// Each of these three starts a statement, to which calls can be added for as long as the writer lives. A statement
  /// that gets none is left out. The empty subject is the whole pipeline.
  Chain& on(std::string subject);
  /// The statement gives a name to what its last call makes.
  Chain& bind(const std::string& name, std::string subject);
  /// The statement is a loop, whose variable must be no other name of the schedule. It needs a subject or more.
  Chain& on_each(std::string variable, std::vector<std::string> subjects);

  /// Whole lines of a schedule, such as what another writer gave.
  void include(std::string text);
  void include(const Schedule& schedule);

  std::string text() const;

 private:
  struct Entry {
    std::string lines;  ///< If it is finished text. The rest is then empty.
    std::string subject;
    Chain chain;
    std::vector<std::string> loops_over;
  };

  std::deque<Entry> entries_;
};

/// The subject `func.update(index)`.
std::string update_of(const std::string& func, int index = 0);

/// A schedule's text, in which the named `param`s and other declarations of its top level start from these values.
std::string with_values(const std::string& text, const std::map<std::string, std::string>& values);

}  // namespace weft
