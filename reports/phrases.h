// The wording that the terminal, the Markdown and the HTML reports share.
#pragma once

#include "reports/summary.h"

namespace fissure::reports {

std::string with_commas(std::int64_t number);

/// "1 case", "1,200 cases".
std::string counted(std::int64_t count, std::string_view noun);

/// "4.2 s", "3 min 05 s", "8 h 00 min".
std::string duration(double seconds);

/// "1.3%", and "0%" of nothing.
std::string share(std::int64_t part, std::int64_t whole);

/// "fissure on the simulator, with transpose-rejects-resize planted".
std::string subject(const Environment& environment);

/// What was tested, as in "torch 2.11.0".
std::string release_of(const Environment& environment);

/// The target and the device, as in "inductor on cpu".
std::string platform_of(const Environment& environment);

/// Where the case was seen to fail, as in "inductor on cpu with AVX512".
std::string platform_of(const KnownCase& listed);

/// Whether a pass there shows that the bug is fixed. Another compiler may never have had it, nor
/// the same compiler's code for other vector instructions.
bool can_show_fix(const Environment& environment, const KnownCase& listed);

/// The signature, and how far the case was reduced.
std::string headline(const Finding& finding);

/// The command that replays a finding from within its folder.
std::string replay_command(const Finding& finding);

/// One word of a shell command, quoted if it must be.
std::string shell_word(std::string_view word);

using Facts = std::vector<std::pair<std::string, std::string>>;

/// Where the cause is likely to be. Here and below, code is in backticks.
Facts clues_of(const Finding& finding);
Facts facts_of(const Finding& finding);
Facts facts_of(const Environment& environment);

/// "output 0, of sizes [2, 2]: 3 of 4 elements wrong".
std::string extent_of(const oracles::Mismatch& mismatch);
std::string bracketed(const Dims& dims);

/// The reasons for declining, each with its number of calls, the most frequent first.
std::vector<std::pair<std::string, std::int64_t>> reasons_for_declining(const Tally& tally);

/// "3 calls declined (not today), 1 call inconclusive".
std::string why_unjudged(const Tally& tally);
std::string why_unjudged(const oracles::Verdict& verdict);

/// The start of a long text, for a terminal.
std::string excerpt_of(std::string_view text);

/// What a campaign prints when it ends.
std::string closing_words(const Summary& summary, const std::string& folder);

}  // namespace fissure::reports
