#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "dsl/tools/tune/stand.h"

namespace weft::tune {

/// Runs compiled candidates in this process, which should be a worker.
class Bench {
 public:
  explicit Bench(Task task);
  Bench(const Bench&) = delete;
  Bench& operator=(const Bench&) = delete;

  /// Takes the reference's outputs for each call. Until then candidates are only timed.
  void expect(const std::vector<Tensors>& outputs);
  /// Checks a candidate on a crop of its outputs, and times it in turn with the best. If it leads, it is checked in
  /// full.
  Trial examine(Trial trial, const std::optional<Trial>& best);
  /// Only checks.
  Trial verify(Trial trial, bool in_full);
  /// Times them all in turn, for about `seconds`.
  std::vector<Trial> race(std::vector<Trial> trials, double seconds);

 private:
  /// One for each call.
  using Samplers = std::vector<Sampler>;

  Kernel load(const std::string& text) const;
  Samplers samplers_of(const std::string& text);
  std::string first_mismatch(const Trial& trial, std::size_t call, bool in_full);
  void time(Trial& trial, const std::optional<Trial>& best);

  const Task task_;
  std::vector<Stand> stands_;
  std::vector<Tensors> expected_;
  std::vector<std::map<std::string, double>> scales_;
  std::set<std::string> passed_;
  std::string rival_text_;
  Samplers rival_;
};

}  // namespace weft::tune
