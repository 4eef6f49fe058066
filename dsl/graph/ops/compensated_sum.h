#pragma once

#include <cmath>
#include <span>

namespace weft::graph {

/// A sum of doubles that keeps what each addition rounds away, so that its error does not grow with its terms.
class CompensatedSum {
 public:
  CompensatedSum() = default;
  explicit CompensatedSum(std::span<const double> terms) {
    for (const double term : terms) add(term);
  }

  void add(double term) {
    const double sum = sum_ + term;
    const double taken = sum - sum_;
    lost_ += (sum_ - (sum - taken)) + (term - taken);
    sum_ = sum;
  }

  double total() const { return std::isfinite(sum_) ? sum_ + lost_ : sum_; }

  /// Of equal terms, this is exactly their value.
  double mean(std::size_t terms) const {
    const auto count = static_cast<double>(terms);
    const double rough = sum_ / count;
    return std::isfinite(sum_) ? rough + (std::fma(-rough, count, sum_) + lost_) / count : rough;
  }

 private:
  double sum_ = 0;
  double lost_ = 0;
};

}  // namespace weft::graph
