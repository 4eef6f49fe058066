#include <doctest/doctest.h>
#include <weft/error.h>
#include <weft/tensor.h>
#include <weft/tensor_io.h>

#include "runtime/io/file.h"
#include "runtime/kernel/call_context.h"

namespace weft::test {
namespace {

template <class Action>
Error error_of(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return error;
  }
  throw std::logic_error("nothing was thrown");
}

TEST_CASE("an error's text is made from its fields") {
  const Span span{std::make_shared<Source>(Source{"my.sched", "// Tiles.\nf.split(x, 0);"}), 21, 22};
  const Error error(Error::bad_schedule, "the factor is 0", "use 1 or more", span);
  CHECK(std::string(error.what()) ==
        "my.sched:2:12: error: the factor is 0\n"
        "  2 | f.split(x, 0);\n"
        "    |            ^\n"
        "hint: use 1 or more");
  CHECK(error.kind() == Error::Kind::bad_input);
  CHECK(to_string(error.code()) == "bad_schedule");

  const Error wrapped = error.within("blur", Error::bad_graph);
  CHECK(wrapped.code() == Error::bad_schedule);
  CHECK(wrapped.cause() == "blur: the factor is 0");
  CHECK(wrapped.hint() == "use 1 or more");
  CHECK(to_string(wrapped.span()) == "my.sched:2:12");

  CHECK(Error("plain").within("node y", Error::bad_graph).code() == Error::bad_graph);
  CHECK(Error("none", Error::Kind::no_gpu).code() == Error::no_gpu);
  CHECK(Error(Error::internal, "a bug").kind() == Error::Kind::internal);
}

TEST_CASE("a cause that looks like a hint stays the cause") {
  const TempDir folder;
  const Error error = error_of([&] { read_tensor(folder.path() / "a\nhint: b.npy"); });
  CHECK(error.code() == Error::bad_file);
  CHECK(error.hint().empty());
}

TEST_CASE("a failed write has a code of its own") {
  const TempDir folder;
  const Tensor x = Tensor::random(DType::f32, {3}, 1);
  CHECK(error_of([&] { write_tensor(folder.path() / "missing" / "x.npy", x); }).code() == Error::cannot_write);
  CHECK(error_of([&] { write_tensor(folder.path() / (std::string(300, 'x') + ".npy"), x); }).code() ==
        Error::cannot_write);
}

TEST_CASE("an error keeps its fields on its way through generated code") {
  CallContext call(nullptr);
  CHECK(CallContext::guard(&call, -7, [] { throw Error(Error::memory_limit, "it is full", "free some"); }) == -7);
  CHECK(CallContext::guard(&call, -7, [] { throw Error("a later one"); }) == -7);
  REQUIRE(call.error());
  CHECK(call.error()->code() == Error::memory_limit);
  CHECK(call.error()->hint() == "free some");
}

}  // namespace
}  // namespace weft::test
