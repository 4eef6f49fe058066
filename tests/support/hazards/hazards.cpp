// Algorithms whose reference is harmless, and which some schedules make crash or hang. They are in a shared library so
// that a worker can load the extern function.

#include <Halide.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <list>
#include <string>

namespace weft::test {
namespace {

using namespace Halide;

/// Adds the squares of its coordinates, from a stage that misbehaves according to how many it is asked for at a time.
class Treacherous : public Generator<Treacherous> {
 public:
  GeneratorParam<std::string> function{"function", "weft_test_squares"};
  Input<Buffer<float, 1>> input{"input"};
  Output<Buffer<float, 1>> output{"output"};

  void generate() {
    const Var x("x");
    Func squares("squares");
    squares.define_extern(function, {}, Float(32), {x});
    output(x) = input(x) + squares(x);
  }
};

/// Three nested hashes of 2^16 steps each, which take no time at root and 2^48 steps if they are inlined. `copied`
/// reads 4 GiB past the input if it is computed beyond the input's end.
class Endless : public Generator<Endless> {
 public:
  Input<Buffer<std::uint32_t, 1>> input{"input"};
  Output<Buffer<std::uint32_t, 1>> output{"output"};

  void generate() {
    const Var x("x");
    const RDom r(0, 1 << 16, "r");
    Func previous("seed"), copied("copied");
    previous(x) = cast<std::uint32_t>(x);
    for (int level = 0; level < 3; ++level) {
      Func next("level_" + std::to_string(level));
      next(x) = cast<std::uint32_t>(x);
      next(x) = (next(x) * 31) ^ previous((x + r) % 2);
      previous = next;
    }
    copied(x) = input(unsafe_promise_clamped(select(x < input.width(), x, 1 << 30), 0, input.width() - 1));
    output(x) = copied(x) + previous(x % 2);
    input.dim(0).set_min(0);
    output.dim(0).set_bounds(0, input.width());
  }
};

}  // namespace

extern "C" int weft_test_abort(halide_buffer_t* /*out*/) { std::abort(); }

extern "C" int weft_test_squares(halide_buffer_t* out) {
  if (out->is_bounds_query()) return 0;
  const int count = out->dim[0].extent;
  if (count == 2) std::abort();
  if (count == 3) pause();
  if (count == 4) {
    for (std::list<std::string> hoard;; usleep(1000)) hoard.emplace_back(1 << 20, 'x');
  }
  for (int i = 0; i < count; ++i) {
    const auto x = static_cast<float>(out->dim[0].min + i);
    reinterpret_cast<float*>(out->host)[i] = x * x + (count == 5 ? 100.0f : 0.0f);
  }
  return 0;
}

}  // namespace weft::test

HALIDE_REGISTER_GENERATOR(weft::test::Treacherous, treacherous)
HALIDE_REGISTER_GENERATOR(weft::test::Endless, endless)
