#pragma once

#include "dsl/kernel/schedule/lexer.h"

namespace weft {

/// A file with no `version` statement is of version 1, whatever this becomes.
constexpr int schedule_language_version = 1;

/// Whether two tokens begin `version 1;`. Nothing else has a number after a name, so the word is not reserved.
bool states_version(const Token& first, const Token& second);

/// Refuses a file of a version that this release cannot read. It looks no further than the version, since the rest of
/// such a file may not even be made of our tokens.
void check_language_version(const std::shared_ptr<const Source>& source);

}  // namespace weft
