// Generators that call functions of their own file, of another file and of a library.

#include <Halide.h>

#include <vector>

int offset();

namespace {

/// Its constructor must have run before the extern stage does.
const std::vector<int> weights = {3, 5, 7};

struct Externs : Halide::Generator<Externs> {
  Input<Buffer<std::int32_t, 1>> input{"input"};
  Output<Buffer<std::int32_t, 1>> output{"output"};
  GeneratorParam<std::string> function{"function", "triple"};

  void generate() {
    const Var x("x");
    Func shifted("shifted"), weighted("weighted");
    shifted(x) = input(x) + offset();
    weighted.define_extern(get_target().has_feature(Target::CPlusPlusMangling) ? "mangled::weigh" : "weigh", {shifted},
                           Int(32), 1);
    using Halide::Internal::Call;
    output(x) = weighted(x) + Call::make(Int(32), function, {input(x)}, Call::PureExtern);
    shifted.compute_root();
    weighted.compute_root();
    output.vectorize(x, 4);
  }
};

}  // namespace

HALIDE_REGISTER_GENERATOR(Externs, externs)

extern "C" int weigh(halide_buffer_t* in, halide_buffer_t* out) {
  if (in->is_bounds_query()) {
    in->dim[0].min = out->dim[0].min;
    in->dim[0].extent = out->dim[0].extent;
    return 0;
  }
  const Halide::Runtime::Buffer<const std::int32_t> from(*in);
  Halide::Runtime::Buffer<std::int32_t> to(*out);
  for (int x = to.dim(0).min(); x <= to.dim(0).max(); ++x) to(x) = from(x) * weights[x % 3];
  return 0;
}

namespace mangled {
int weigh(halide_buffer_t* in, halide_buffer_t* out) { return ::weigh(in, out); }
}  // namespace mangled
