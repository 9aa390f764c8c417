#include "fuzz/program/generator.h"

#include "compiler/check.h"
#include "fuzz/program/growth.h"
#include "fuzz/program/roles.h"

namespace fissure::fuzz {

corpus::Case generate_program(Choices& choices, const GeneratorSettings& settings,
                              const std::set<std::string>& focus) {
  std::vector<const Row*> wanted;
  for (const RowFamily& family : focus.empty() ? std::span<const RowFamily>() : row_families()) {
    for (const Row& row : family.rows) {
      if (focus.contains(op_name(row))) wanted.push_back(&row);
    }
  }
  // A compiler's time grows with the program, and few of its bugs need more than a dozen ops.
  constexpr int kMostUsualOps = 24;
  const auto adjust = [&](ProgramSwarm& swarm) {
    if (swarm.ops > kMostUsualOps && !choices.percent(20)) swarm.ops /= 4;
  };
  std::optional<corpus::Case> grown =
      grow_program(choices, settings, adjust, [&](ProgramBuilder& builder, Repertoire& repertoire) {
        const auto grow_to = [&](std::int64_t statements) {
          while (std::ssize(builder.program().statements) < statements &&
                 repertoire.append_any(builder))
            continue;
        };
        if (!wanted.empty()) {
          grow_to(choices.below(builder.swarm.ops));
          constexpr int kTries = 10;
          const auto append = [&] { append_row(builder, *choices.one_of(wanted)); };
          for (int tries = 0; tries < kTries && !builder.attempt(append); ++tries) continue;
        }
        grow_to(builder.swarm.ops);
      });
  if (!grown) refuse("no program can be generated with these dtypes and limits");
  return *std::move(grown);
}

}  // namespace fissure::fuzz
