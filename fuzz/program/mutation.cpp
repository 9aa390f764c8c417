// A mutant is its parents built again, statement by statement, with a few changes on the way.
#include <algorithm>

#include "fuzz/program/generator.h"
#include "fuzz/program/growth.h"

namespace fissure::fuzz {
namespace {

using corpus::Operand;
using corpus::Statement;

class Rebuilder {
 public:
  Rebuilder(ProgramBuilder& builder, Repertoire& repertoire, const corpus::Case& parent)
      : builder_(builder), choices_(builder.choices), repertoire_(repertoire), parent_(parent) {}

  void rebuild() {
    const corpus::Program& program = *parent_.program;
    const int percent =
        std::min(50, 100 / std::max(static_cast<int>(program.statements.size()), 1));
    add_inputs();
    for (const Statement& statement : program.statements) {
      const int change = choices_.percent(percent) ? 1 + choices_.weighted({4, 3, 1}) : 0;
      const std::vector<int> read = corpus::variables_read(statement);
      if (!std::ranges::all_of(read, [&](int x) { return renamed_.contains(x); })) continue;
      const std::optional<int> subject = first_tensor(read);
      if (change == 1 && subject) {  // Another op comes before it.
        const auto made = repertoire_.append_any(builder_, renamed_[*subject]);
        if (made && !made->empty()) renamed_[*subject] = made->front();
      }
      std::optional<std::vector<int>> results;
      if (change < 2) results = repeat(statement);
      if (change == 2 && subject) results = repertoire_.append_any(builder_, renamed_[*subject]);
      for (std::size_t i = 0; i < statement.results.size(); ++i) {
        if (results && i < results->size()) {
          renamed_[statement.results[i]] = (*results)[i];
        } else if (subject) {
          renamed_[statement.results[i]] = renamed_[*subject];
        }
      }
    }
  }

 private:
  // In a splice, an input is often a value of the program so far.
  void add_inputs() {
    const corpus::Call call = choices_.one_of(parent_.calls);
    std::vector<corpus::Storage>& storages = builder_.draft.calls[0].storages;
    const auto first_storage = static_cast<int>(storages.size());
    const bool is_splice = !builder_.program().statements.empty();
    std::ranges::copy(call.storages, std::back_inserter(storages));
    const bool retypes = choices_.percent(25);
    const DType old_dtype =
        call.storages.empty() ? DType::F32 : choices_.one_of(call.storages).dtype;
    const std::int64_t growth = choices_.one_of({0, 0, 0, 1, 7, 32});
    for (std::size_t i = 0; i < call.arguments.size(); ++i) {
      corpus::ProgramInput input = parent_.program->inputs[i];
      corpus::Argument argument = call.arguments[i];
      auto* tensor = std::get_if<corpus::TensorArgument>(&argument);
      std::optional<int> x;
      if (tensor != nullptr) {
        tensor->storage += first_storage;
        const DType dtype =
            retypes && input.dtype == old_dtype ? builder_.swarm.dtypes[0] : input.dtype;
        Dims sizes = tensor->sizes;
        if (!sizes.empty()) sizes.back() += growth;
        if (is_splice && choices_.percent(70))
          x = builder_.pick([&](const TensorFacts& y) { return y.sizes.size() == sizes.size(); });
        if (!x && (dtype != input.dtype || sizes != tensor->sizes || choices_.percent(15)))
          builder_.attempt([&] { x = builder_.new_input(dtype, sizes); });
      }
      renamed_[input.variable] = x ? *x : builder_.adopt_input(input, argument);
    }
  }

  [[nodiscard]] std::optional<int> first_tensor(const std::vector<int>& variables) const {
    const auto found =
        std::ranges::find_if(variables, [&](int x) { return builder_.is_tensor(renamed_.at(x)); });
    return found == variables.end() ? std::nullopt : std::optional(*found);
  }

  std::optional<std::vector<int>> repeat(Statement statement) {
    corpus::for_each_operand(statement, [&](Operand& operand) {
      if (operand.kind == Operand::Kind::Variable) operand.variable = renamed_.at(operand.variable);
    });
    statement.types.clear();
    std::optional<std::vector<int>> results;
    builder_.attempt([&] { results = builder_.append(statement); });
    return results;
  }

  ProgramBuilder& builder_;
  Choices& choices_;
  Repertoire& repertoire_;
  const corpus::Case& parent_;
  std::map<int, int> renamed_;  // From the parent's variables.
};

}  // namespace

std::optional<corpus::Case> mutate_program(Choices& choices, std::span<const corpus::Case> parents,
                                           const GeneratorSettings& settings) {
  const auto adjust = [&](ProgramSwarm& swarm) {
    swarm.has_gradients = swarm.has_gradients || !parents[0].program->backward.empty();
    swarm.stays_finite = false;
    swarm.most_elements = settings.max_elements;
  };
  return grow_program(choices, settings, adjust,
                      [&](ProgramBuilder& builder, Repertoire& repertoire) {
                        if (!choices.percent(30)) builder.draft.style = parents[0].style;
                        for (const corpus::Case& parent : parents)
                          Rebuilder(builder, repertoire, parent).rebuild();
                        for (int more = choices.weighted({3, 3, 2, 1}); more > 0; --more)
                          repertoire.append_any(builder);
                      });
}

}  // namespace fissure::fuzz
