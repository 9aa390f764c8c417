// A program as it grows, with the values of its first call at hand.
#pragma once

#include <functional>

#include "fuzz/generator/data.h"
#include "fuzz/generator/draft.h"
#include "fuzz/generator/placement.h"
#include "fuzz/program/eager.h"

namespace fissure::fuzz {

/// What one program is going to be like, beyond what it has in common with a fusion.
struct ProgramSwarm : Swarm {
  Flavour flavour = Flavour::Whole;
  bool has_gradients = false;
  bool promotes = false;     // Operands differ in dtype.
  bool stays_finite = true;  // No statement makes a NaN or an infinity of finite values.
  bool has_parameters = false;
  std::optional<DType> autocast;
};

ProgramSwarm draw_program_swarm(Choices& choices, const GeneratorSettings& settings);

class ProgramBuilder {
 public:
  using Fits = std::function<bool(const TensorFacts&)>;

  ProgramBuilder(Choices& choices, const ProgramSwarm& swarm);

  [[nodiscard]] corpus::Program& program() { return *draft.program; }
  [[nodiscard]] bool is_tensor(int variable) const { return eager_.facts(variable).has_value(); }
  [[nodiscard]] TensorFacts facts(int variable) const { return eager_.facts(variable).value(); }
  [[nodiscard]] ValueRange range(int variable) const { return eager_.range(variable); }

  /// Without data of its own it gets the swarm's, and may lie in another input's storage.
  int new_input(DType dtype, const Dims& sizes, std::optional<corpus::Data> data = std::nullopt,
                bool may_require_grad = true);
  int new_number(const Scalar& value);
  /// Storages are numbered as in `draft`.
  int adopt_input(corpus::ProgramInput input, const corpus::Argument& argument);

  /// A tensor that fits. It is mostly a recent one, or one that shares memory with `near`.
  std::optional<int> pick(const Fits& fits, std::optional<int> near = std::nullopt);

  /// Runs the statement, and gives its results. Throws UserError, and leaves it out, if eager
  /// rejects it or the results are of no use.
  std::vector<int> append(corpus::Statement statement);
  int append_method(int tensor, std::string name, std::vector<corpus::Operand> arguments = {});

  /// Of the result of a statement that is not kept.
  TensorFacts try_out(corpus::Statement statement);

  /// Runs `grow`. If that throws UserError, takes back what it has appended, up to its last write.
  bool attempt(const std::function<void()>& grow);

  /// Chooses the outputs, so that each statement shows in one, and the backward pass.
  void finish();

  Choices& choices;
  const ProgramSwarm& swarm;
  Draft draft;

 private:
  void check_use(const corpus::Statement& statement, bool had_finite_operands) const;
  void add_outputs();
  void add_backward();

  Eager eager_{Eager::Mode::Strict};
  std::vector<int> tensors_;  // The latest to be made or written is last.
  int next_variable_ = 0;
};

}  // namespace fissure::fuzz
