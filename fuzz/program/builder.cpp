#include "fuzz/program/builder.h"

#include <algorithm>
#include <array>

#include "case_format/data.h"
#include "case_format/spelling.h"
#include "compiler/check.h"

namespace fissure::fuzz {
namespace {

using corpus::Statement;
using corpus::TensorArgument;

constexpr int kMostResults = 4;

// Beyond this, sums of whole numbers are no longer exact in f32.
constexpr double kLargestUsefulValue = 1 << 24;

}  // namespace

ProgramSwarm draw_program_swarm(Choices& choices, const GeneratorSettings& settings) {
  ProgramSwarm swarm{draw_swarm(choices, settings)};
  // PyTorch's own tests lean on f32, so the other dtypes hold more than their share of bugs.
  std::array weights = {30, 7, 8, 8, 8, 6, 5, 3, 1, 3, 4, 5, 1, 1};
  static_assert(weights.size() == std::size(kAllDTypes));
  for (std::size_t i = 0; i < weights.size(); ++i)
    weights[i] *= swarm.allows(kAllDTypes[i]) ? 1 : 0;
  swarm.dtypes.assign(2, kAllDTypes[choices.weighted(weights)]);
  for (int more = choices.weighted({3, 4, 2}); more > 0; --more)
    swarm.dtypes.push_back(kAllDTypes[choices.weighted(weights)]);
  swarm.flavour = static_cast<Flavour>(
      choices.weighted({22, 7, 2, 13, 2, swarm.has(Trait::SpecialValues) ? 16 : 0}));
  swarm.has_gradients = choices.percent(is_floating(part_of(swarm.dtypes[0])) ? 30 : 0);
  swarm.promotes = choices.percent(35);
  swarm.stays_finite = !swarm.has(Trait::SpecialValues);
  swarm.has_parameters = choices.percent(10);
  const DType half = choices.one_of({DType::BF16, DType::F16});
  if (swarm.dtypes[0] == DType::F32 && swarm.allows(half) && choices.percent(6))
    swarm.autocast = half;
  swarm.most_elements = std::min(settings.max_elements, 8 * swarm.elements + 256);
  return swarm;
}

ProgramBuilder::ProgramBuilder(Choices& choices, const ProgramSwarm& swarm)
    : choices(choices), swarm(swarm), draft{.calls = {{}}, .program = corpus::Program()} {}

int ProgramBuilder::adopt_input(corpus::ProgramInput input, const corpus::Argument& argument) {
  input.variable = next_variable_++;
  eager_.add_input(input, argument, draft.calls[0].storages);
  if (!input.is_number) tensors_.insert(tensors_.begin(), input.variable);
  return draft.add_program_input(input, {argument});
}

int ProgramBuilder::new_number(const Scalar& value) {
  return adopt_input({.dtype = corpus::natural_dtype(value), .is_number = true}, value);
}

int ProgramBuilder::new_input(DType dtype, const Dims& sizes, std::optional<corpus::Data> data,
                              bool may_require_grad) {
  if (!swarm.allows(dtype)) refuse("the dtype was not asked for");
  if (corpus::element_count(sizes) > swarm.most_elements || std::ssize(sizes) > swarm.max_rank)
    refuse("the input would be too large");
  const auto rank = static_cast<int>(sizes.size());
  const bool is_listed = data && data->kind == corpus::Data::Kind::Values;
  TensorArgument tensor =
      is_listed
          ? TensorArgument{.sizes = sizes, .strides = corpus::row_major_strides(sizes)}
          : place(draw_placement(choices, swarm, rank, /*written=*/!choices.percent(60)), sizes);
  corpus::ProgramInput input{.dtype = dtype};
  input.requires_grad = swarm.has_gradients && may_require_grad && is_floating(part_of(dtype)) &&
                        !is_fp8(dtype) && !choices.percent(draft.nodes.empty() ? 0 : 35);
  input.is_parameter = swarm.has_parameters && !draft.nodes.empty() && choices.percent(70);

  std::vector<corpus::Storage>& storages = draft.calls[0].storages;
  const std::int64_t needed = corpus::storage_needed(tensor);
  if (!data && !storages.empty() && !swarm.has_gradients && swarm.has(Trait::SharedStorage) &&
      choices.percent(40)) {
    tensor.storage = static_cast<int>(choices.below(std::ssize(storages)));
    if (const corpus::Storage& shared = storages[tensor.storage];
        shared.dtype == dtype && shared.elements >= needed) {
      tensor.offset += choices.below(shared.elements - needed + 1);
      return adopt_input(input, tensor);
    }
  }
  if (!data)
    data = draw_data(choices, swarm.flavour, choices.one_of({2, 3, 3, 5}), dtype, Role::Any, 0);
  tensor.storage = static_cast<int>(storages.size());
  storages.push_back({dtype, needed, *data});
  return adopt_input(input, tensor);
}

std::optional<int> ProgramBuilder::pick(const Fits& fits, std::optional<int> near) {
  std::vector<int> fitting;
  std::ranges::copy_if(tensors_, std::back_inserter(fitting),
                       [&](int x) { return fits(facts(x)); });
  if (fitting.empty()) return std::nullopt;
  if (near && choices.percent(25)) {
    std::vector<int> aliases;
    std::ranges::copy_if(fitting, std::back_inserter(aliases), [&](int x) {
      return x != *near && facts(x).storage == facts(*near).storage;
    });
    if (!aliases.empty()) return choices.one_of(aliases);
  }
  // An op of a value with itself is seldom of interest.
  if (near && fitting.size() > 1 && !choices.percent(15)) std::erase(fitting, *near);
  return choices.percent(swarm.branch_percent + (near ? 25 : 0)) ? choices.one_of(fitting)
                                                                 : fitting.back();
}

void ProgramBuilder::check_use(const Statement& statement, bool had_finite_operands) const {
  if (statement.results.size() > kMostResults) refuse("too many results");
  for (const int result : statement.results) {
    if (result == corpus::kIgnored || !eager_.facts(result)) continue;
    const TensorFacts y = facts(result);
    const std::int64_t elements = corpus::element_count(y.sizes);
    if (!y.dtype || !swarm.allows(*y.dtype)) refuse("the dtype was not asked for");
    if (elements > swarm.most_elements || std::ssize(y.sizes) > swarm.max_rank) refuse("too large");
    if (elements == 0 && !swarm.has(Trait::EmptyTensors)) refuse("empty");
    if (!swarm.stays_finite || !had_finite_operands) continue;
    const ValueRange values = range(result);
    const bool is_huge = std::max(-values.low, values.high) > kLargestUsefulValue;
    if (!values.is_finite || (is_huge && swarm.flavour != Flavour::Wide)) refuse("out of range");
  }
}

std::vector<int> ProgramBuilder::append(Statement statement) {
  statement.autocast = swarm.autocast;
  statement.results.clear();
  const std::vector<int> operands = corpus::variables_read(statement);
  const bool had_finite_operands =
      std::ranges::all_of(operands, [&](int x) { return !eager_.facts(x) || range(x).is_finite; });
  const bool writes = corpus::writes_in_place(statement);
  try {
    eager_.run_and_name(statement, next_variable_, kMostResults);
  } catch (const Undefined&) {
    if (writes) throw;
    eager_.run_and_name(statement, next_variable_, 1);  // Ties leave the values defined.
  }
  next_variable_ += kMostResults;
  check_use(statement, had_finite_operands);
  std::vector<int> made = statement.results;
  std::erase(made, corpus::kIgnored);
  std::ranges::copy_if(made, std::back_inserter(tensors_),
                       [&](int y) { return eager_.facts(y).has_value(); });
  if (writes && !operands.empty()) {
    // What comes next mostly reads the write, and often through another view.
    const void* storage = eager_.facts(operands[0]).value_or(TensorFacts()).storage;
    const auto written = pick([&](const TensorFacts& x) { return x.storage == storage; });
    if (written && std::erase(tensors_, *written) > 0) tensors_.push_back(*written);
  }
  program().statements.push_back(std::move(statement));
  return made;
}

int ProgramBuilder::append_method(int tensor, std::string name,
                                  std::vector<corpus::Operand> arguments) {
  arguments.insert(arguments.begin(), corpus::Operand::of_variable(tensor));
  return append({Statement::Form::Method, std::move(name), std::move(arguments)}).at(0);
}

TensorFacts ProgramBuilder::try_out(Statement statement) {
  eager_.run_and_name(statement, next_variable_++, 1);
  return facts(statement.results.at(0));
}

bool ProgramBuilder::attempt(const std::function<void()>& grow) {
  std::vector<Statement>& statements = program().statements;
  const std::size_t before = statements.size();
  const std::size_t inputs = program().inputs.size();
  try {
    grow();
    return true;
  } catch (const UserError&) {
    for (; statements.size() > before && !corpus::writes_in_place(statements.back());
         statements.pop_back()) {
      for (const int result : statements.back().results) std::erase(tensors_, result);
    }
    for (const corpus::ProgramInput& input : std::span(program().inputs).subspan(inputs))
      std::erase(tensors_, input.variable);
    return false;
  }
}

void ProgramBuilder::add_outputs() {
  std::set<const void*> given;
  for (const corpus::ProgramInput& input : program().inputs) {
    if (!input.is_number) given.insert(facts(input.variable).storage);
  }
  std::set<int> unread;
  for (const Statement& statement : program().statements) {
    const std::vector<int> operands = corpus::variables_read(statement);
    for (const int operand : operands) unread.erase(operand);
    for (const int result : statement.results) {
      if (eager_.facts(result)) unread.insert(result);
    }
    if (!corpus::writes_in_place(statement)) continue;
    // A write to an input is seen anyway.
    const bool is_directed = !statement.keywords.empty() && statement.keywords.back().name == "out";
    const void* storage = eager_.facts(is_directed ? operands.back() : operands.at(0))
                              .value_or(TensorFacts())
                              .storage;
    const auto alias = pick([&](const TensorFacts& x) { return x.storage == storage; });
    if (alias && (!given.contains(storage) || choices.percent(40))) unread.insert(*alias);
  }
  std::vector<int>& outputs = program().outputs;
  outputs.assign(unread.begin(), unread.end());
  const int extra_percent = choices.one_of({0, 0, 15, 40});
  const bool may_alias = swarm.has(Trait::AliasedOutputs);
  for (const int x : tensors_) {
    const bool is_new = !unread.contains(x) && !given.contains(facts(x).storage);
    if ((is_new || may_alias) && choices.percent(is_new ? extra_percent : 12)) outputs.push_back(x);
  }
}

void ProgramBuilder::add_backward() {
  const std::vector<int> outputs = program().outputs;
  for (const int output : std::set(outputs.begin(), outputs.end())) {
    if (!facts(output).requires_grad || (!program().backward.empty() && choices.percent(20)))
      continue;
    corpus::Gradient gradient{output, {1}};
    // A list of prime length falls differently on each row.
    for (int count = choices.one_of({1, 5, 7, 7}); count > 1; --count)
      gradient.values.push_back(static_cast<double>(choices.between(-3, 3)));
    gradient.transposed = facts(output).sizes.size() > 1 && choices.percent(15);
    program().backward.push_back(std::move(gradient));
  }
}

void ProgramBuilder::finish() {
  add_outputs();
  if (!choices.percent(8)) add_backward();
}

}  // namespace fissure::fuzz
