#include "dsl/worker/wire.h"

#include <doctest/doctest.h>
#include <weft/compile.h>

#include <cmath>

#include "dsl/kernel/algorithm/algorithm_state.h"
#include "dsl/kernel/algorithm/fingerprint.h"
#include "runtime/kernel/binding.h"

namespace weft::test {
namespace {

/// Has each thing that Halide's own serialisation loses.
class Fragile : public Halide::Generator<Fragile> {
 public:
  Input<Buffer<float, 2>> input{"input"};
  Input<float> gain{"gain", -0.0f, -4.0f, 4.0f};
  Input<int> unused{"unused", 7};
  Output<Buffer<float, 2>> output{"output"};

  void generate() {
    const Var x("x"), y("y");
    Buffer<float> table = Buffer<float>::make_interleaved(4, 2, 3);
    table.for_each_element([&](int i, int j, int c) { table(i, j, c) = static_cast<float>(100 * i + 10 * j + c); });
    RDom r(0, input.width(), "r");
    r.where(r % 2 == 0);
    Func pair("pair");
    pair(y) = Tuple(-0.0f, 0);
    pair(y) = Tuple(max(pair(y)[0], input(r, y) * gain), pair(y)[1] + 1);
    pair.add_trace_tag("a tag");
    output(x, y) = select(x == 0, -0.0f, table(x % 4, y % 2, pair(y)[1] % 3) + pair(y)[0]);
    input.set_host_alignment(16).dim(0).set_min(0).set_estimate(0, 640).dim(1).set_min(0).set_stride(input.width());
    output.dim(0).set_bounds(0, input.width()).dim(1).set_bounds(0, input.height());
    gain.set_estimate(2.0f);
    add_requirement(input.width() < 100, "a width of", input.width(), "is too much");
  }
};

/// Gives one name to two tables, or to a Param and an input.
class Namesakes : public Halide::Generator<Namesakes> {
 public:
  GeneratorParam<std::string> second_table{"second_table", "other"}, param{"param", ""};
  Input<int> offset{"offset", 1};
  Output<Buffer<int, 1>> output{"output"};

  void generate() {
    const Var x("x");
    Buffer<int> first(std::vector{2}, "table"), second(std::vector{2}, second_table.value());
    first.fill(1);
    second.fill(100);
    Func more("more");
    more(x) = param.value().empty() ? Expr(0) : Halide::Param<int>(param.value());
    output(x) = first(x % 2) + second((x + 1) % 2) + offset + more(x);
  }
};

template <class T>
T round_trip(const T& value) {
  wire::Writer writer;
  writer.write(value);
  return wire::Reader(writer.finish()).read<T>();
}

TEST_CASE("every algorithm arrives whole") {
  for (const std::string& name : generator_names()) {
    CAPTURE(name);
    const Algorithm sent(name), arrived = round_trip(sent);
    const Algorithm::State &a = sent.state(), &b = arrived.state();
    CHECK(definitions_text(b.graph) == definitions_text(a.graph));
    CHECK(arguments_text(b.graph) == arguments_text(a.graph));
    CHECK(std::ranges::equal(
        a.graph.funcs, b.graph.funcs, {}, [](const ir::Function& f) { return f.get_trace_tags(); },
        [](const ir::Function& f) { return f.get_trace_tags(); }));
    CHECK((a.signature == b.signature && a.params == b.params && a.stems == b.stems && a.aliases == b.aliases));
  }
}

TEST_CASE("a kernel keeps its negative zero, its interleaved table, its range and its requirement") {
  const Kernel kernel = compile(Algorithm("fragile"), Schedule());
  const Tensor output = kernel.run({{"input", Tensor::random(DType::f32, {3, 4}, 1)}}).at("output");
  for (int y = 0; y < 3; ++y) {
    CHECK(std::signbit(output.get({y, 0})));
    for (int x = 1; x < 4; ++x) CHECK(output.get({y, x}) == 100 * x + 10 * (y % 2) + 2);
  }
  CHECK_THROWS_WITH_AS(kernel.run({{"input", Tensor::random(DType::f32, {1, 100}, 1)}}),
                       doctest::Contains("a width of 100 is too much"), Error);
  const Tensor gain(DType::f32, {});
  gain.set({}, 5);
  CHECK_THROWS_WITH_AS(kernel.run({{"input", Tensor::random(DType::f32, {1, 4}, 1)}, {"gain", gain}}),
                       doctest::Contains("gain"), Error);
}

TEST_CASE("two Buffers or Params of one name are refused, since they would arrive as one") {
  CHECK_THROWS_WITH_AS(Algorithm("namesakes", {.params = {{"second_table", "table"}}}),
                       doctest::Contains("two of its Buffers or Params are called 'table'"), Error);
  CHECK_THROWS_WITH_AS(Algorithm("namesakes", {.params = {{"param", "offset"}}}), doctest::Contains("'offset'"), Error);
}

TEST_CASE("a tensor keeps its elements and its strides") {
  const Tensor whole = Tensor::random(DType::i16, {5, 7, 3}, 1);
  const Tensor reversed = Tensor::wrap(whole.data<std::int16_t>() + 84, DType::i16, {5, 7, 3}, {-21, 3, 1});
  for (const Tensor& sent : {whole, whole.permute({2, 0, 1}), whole.slice(1, 2, 3), reversed}) {
    const Tensor arrived = round_trip(sent);
    REQUIRE(arrived.shape() == sent.shape());
    CHECK(arrived.strides() == sent.strides());
    CHECK(std::memcmp(arrived.dense().data(), sent.dense().data(), sent.bytes()) == 0);
  }
  const Tensor outline = shape_only(DType::f32, {1 << 20, 1 << 10});
  CHECK(round_trip(outline).data() == outline.data());
  CHECK(round_trip(Tensor(DType::u8, {3, 0})).shape() == Shape{3, 0});
}

TEST_CASE("an Error from a worker has its code, span, cause and hint") {
  const std::string text = "// Caf\xE9.\nblur_y.vectorize(z, 8);";
  try {
    compile(Algorithm("blur"), ScheduleFile::parse(text, "my.sched"));
    FAIL("it compiled");
  } catch (const Error& error) {
    CHECK(error.code() == Error::bad_schedule);
    CHECK(to_string(error.span()) == "my.sched:2:18");
    CHECK(error.span().source->text == text);
    CHECK(error.cause().find('z') != std::string::npos);
    CHECK(!error.hint().empty());
  }
}

}  // namespace
}  // namespace weft::test

HALIDE_REGISTER_GENERATOR(weft::test::Fragile, fragile)
HALIDE_REGISTER_GENERATOR(weft::test::Namesakes, namesakes)
