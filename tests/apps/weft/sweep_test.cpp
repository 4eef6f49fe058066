#include <doctest/doctest.h>

#include <nlohmann/json.hpp>
#include <regex>

#include "tests/support/programs/command.h"

namespace weft::test {
namespace {

using doctest::Contains;
using Json = nlohmann::json;

TEST_CASE_FIXTURE(Workspace, "a sweep prints only its result on standard output, and its progress on standard error") {
  write_file(*this / "my.sched", "param rows = 2;\nblur_y.split(y, yo, yi, rows, GuardWithIf);\n");
  setenv("WEFT_PROGRESS_SECONDS", "0", 1);
  const Outcome outcome = weft({"compare", "blur", "my.sched", "-D", "rows=4,0", "--size", "37x13", "--json"});
  unsetenv("WEFT_PROGRESS_SECONDS");
  CHECK(outcome.status == 0);
  const Json results = Json::parse(outcome.out)["results"];
  REQUIRE(results.size() == 2);
  CHECK(results[0]["defines"] == Json{{"rows", "4"}});
  CHECK(results[0]["agrees"] == true);
  CHECK(results[1].contains("refused"));
  CHECK(std::regex_search(outcome.err, std::regex(R"(^[a-z ]+ \(\d+ s\)\n)")));
  CHECK(outcome.err.c_str() == Contains("my.sched, rows=0 is refused:\nmy.sched:2:"));
}

TEST_CASE_FIXTURE(Workspace, "a mistake in a sweep is an error") {
  const auto refusal = [&](const std::string& define) {
    return fails({"compare", "blur", "strips", "-D", define, "--size", "37x13"});
  };
  CHECK(refusal("strip=8,,16") == "error: -D strip=8,,16 has an empty value\n");
  CHECK(refusal("strip=8,8") == "error: -D strip=8,8 has a value twice\n");
  CHECK(refusal("stripe=8,16").c_str() == Contains("did you mean strip?"));
  CHECK(refusal("strip=0,-1").c_str() == Contains("must be positive"));
}

}  // namespace
}  // namespace weft::test
