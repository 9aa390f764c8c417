// Edits of a program's statements. No op has a shape rule, so each is only a guess, which eager
// then accepts or not.
#include <algorithm>
#include <set>

#include "case_format/data.h"
#include "compiler/check.h"
#include "fuzz/reducer/edits.h"
#include "oracles/memory.h"

namespace fissure::fuzz {
namespace {

using corpus::Operand;
using corpus::Program;
using corpus::Statement;

// A value of more elements gets a recipe with its range, and not its very numbers.
constexpr std::int64_t kMostListed = 4096;

std::set<int> variables_needed(const Program& program, std::size_t first_statement) {
  std::set<int> needed(program.outputs.begin(), program.outputs.end());
  for (const Statement& statement : std::span(program.statements).subspan(first_statement)) {
    for (const int variable : corpus::variables_read(statement)) needed.insert(variable);
  }
  return needed;
}

// A write stays, since what it reaches is not known here. `remove_statements` tries those.
void remove_dead_statements(Program& program) {
  std::set<int> needed(program.outputs.begin(), program.outputs.end());
  for (auto statement = program.statements.end(); statement != program.statements.begin();) {
    --statement;
    const auto is_needed = [&](int result) { return needed.contains(result); };
    if (!corpus::writes_in_place(*statement) &&
        std::ranges::none_of(statement->results, is_needed)) {
      statement = program.statements.erase(statement);
      continue;
    }
    if (statement->types.empty())
      std::ranges::replace_if(statement->results, std::not_fn(is_needed), corpus::kIgnored);
    for (const int variable : corpus::variables_read(*statement)) needed.insert(variable);
  }
  std::erase_if(program.backward, [&](auto& gradient) {
    return std::ranges::count(program.outputs, gradient.output) == 0;
  });
}

void rename(Program& program, int old, int replacement) {
  for (Statement& statement : program.statements) {
    corpus::for_each_operand(statement, [&](Operand& operand) {
      if (operand.kind == Operand::Kind::Variable && operand.variable == old)
        operand.variable = replacement;
    });
  }
  std::ranges::replace(program.outputs, old, replacement);
  for (corpus::Gradient& gradient : program.backward) {
    if (gradient.output == old) gradient.output = replacement;
  }
}

// An output may no longer have a gradient.
void tidy(Draft& draft) {
  Program& program = *draft.program;
  remove_dead_statements(program);
  if (program.backward.empty()) return;
  const corpus::Case test_case = assemble(draft);
  Eager eager(Eager::Mode::Trusting);
  eager.add_inputs(*test_case.program, test_case.calls[0]);
  for (const Statement& statement : program.statements) eager.run(statement);
  std::set<int> seen;
  std::erase_if(program.backward, [&](const corpus::Gradient& gradient) {
    const std::optional<TensorFacts> facts = eager.facts(gradient.output);
    return !seen.insert(gradient.output).second || (facts && !facts->requires_grad);
  });
}

corpus::Storage contents(const Eager& eager, int variable, const corpus::TensorArgument& tensor) {
  const DType dtype = eager.facts(variable)->dtype.value();
  corpus::Storage storage{
      dtype, corpus::storage_needed(tensor), {.kind = corpus::Data::Kind::Values}};
  if (storage.elements > kMostListed) {
    const ValueRange range = eager.range(variable);
    const bool has_range = range.low <= range.high;
    storage.data = {
        is_floating(part_of(dtype)) ? corpus::Data::Kind::Uniform : corpus::Data::Kind::Integers,
        has_range ? range.low : 0, has_range ? range.high : 0,
        static_cast<std::uint64_t>(variable)};
    return storage;
  }
  const std::vector<Scalar> elements = eager.elements(variable);
  const int parts = part_count(dtype);
  storage.data.values.resize(storage.elements * parts, elements.empty() ? Scalar() : elements[0]);
  auto next = elements.begin();
  oracles::for_each_offset(tensor.sizes, tensor.strides, 0, [&](std::int64_t offset) {
    for (int part = 0; part < parts; ++part) storage.data.values[(offset * parts) + part] = *next++;
  });
  return storage;
}

// Each of these variables becomes an input, with what it holds after so many statements.
void turn_into_inputs(Draft& draft, const corpus::Case& original, std::size_t statements,
                      const std::vector<int>& variables) {
  std::vector<std::vector<corpus::Argument>> arguments(variables.size());
  std::vector<corpus::ProgramInput> inputs(variables.size());
  for (std::size_t call = 0; call < draft.calls.size() && !variables.empty(); ++call) {
    Eager eager(Eager::Mode::Trusting);
    eager.add_inputs(*original.program, original.calls[call]);
    for (const Statement& statement : std::span(original.program->statements).first(statements))
      eager.run(statement);
    std::vector<corpus::Storage>& storages = draft.calls[call].storages;
    for (std::size_t i = 0; i < variables.size(); ++i) {
      const std::optional<TensorFacts> facts = eager.facts(variables[i]);
      if (!facts || !facts->dtype) refuse("no input can hold the value");
      const corpus::TensorArgument tensor{static_cast<int>(storages.size()), facts->sizes,
                                          facts->strides};
      storages.push_back(contents(eager, variables[i], tensor));
      arguments[i].emplace_back(tensor);
      inputs[i] = {
          .variable = variables[i], .dtype = *facts->dtype, .requires_grad = facts->requires_grad};
    }
  }
  for (std::size_t i = 0; i < variables.size(); ++i)
    draft.add_program_input(inputs[i], std::move(arguments[i]));
}

std::vector<int> results_needed_later(const Program& program, Chunk chunk) {
  const std::set<int> needed = variables_needed(program, chunk.first + chunk.count);
  std::vector<int> results;
  for (const Statement& statement : std::span(program.statements).subspan(chunk.first, chunk.count))
    std::ranges::copy_if(statement.results, std::back_inserter(results),
                         [&](int x) { return needed.contains(x); });
  return results;
}

// What later statements read of the run becomes inputs.
void cut_out(Draft& draft, Chunk chunk) {
  const corpus::Case original = assemble(draft);
  Program& program = *draft.program;
  for (const Statement& statement :
       std::span(program.statements).subspan(chunk.first, chunk.count)) {
    for (const int result : statement.results) std::erase(program.outputs, result);
  }
  const std::vector<int> results = results_needed_later(program, chunk);
  erase_chunk(program.statements, chunk);
  turn_into_inputs(draft, original, chunk.first + chunk.count, results);
  tidy(draft);
}

// What the other statements would have read becomes outputs.
void keep_first(Draft& draft, std::size_t count) {
  Program& program = *draft.program;
  const std::vector<int> live = results_needed_later(program, {0, count});
  const std::vector<corpus::Gradient> backward = program.backward;
  program.statements.resize(count);
  program.outputs = live;
  for (const int output : live) {
    if (!backward.empty()) program.backward.push_back({output, {1, -2, 3, 2, -1}});
  }
  tidy(draft);
}

// Sizes that are asked of a tensor keep that tensor alive.
void write_out_sizes(Draft& draft) {
  const corpus::Case test_case = assemble(draft);
  Eager eager(Eager::Mode::Trusting);
  eager.add_inputs(*test_case.program, test_case.calls.back());
  for (Statement& statement : draft.program->statements) {
    corpus::for_each_operand(statement, [&](Operand& operand) {
      if (operand.kind != Operand::Kind::Size && operand.kind != Operand::Kind::Shape) return;
      const std::optional<TensorFacts> facts = eager.facts(operand.items[0].variable);
      if (!facts) return;
      const auto rank = std::ssize(facts->sizes);
      if (operand.kind == Operand::Kind::Shape) {
        operand = Operand::of_dims(facts->sizes);
      } else if (const auto axis = std::get<std::int64_t>(operand.number);
                 -rank <= axis && axis < rank) {
        operand = Operand::of_integer(facts->sizes[(axis + rank) % rank]);
      }
    });
    eager.run(statement);
  }
  tidy(draft);
}

void simplify_statement(const Statement& statement, std::size_t position, Edits& edits) {
  const auto add = [&](auto change) {
    edits.emplace_back([=](Draft& draft) {
      change(draft.program->statements[position]);
      tidy(draft);
    });
  };
  for (std::size_t i = 0; i < statement.keywords.size(); ++i) {
    if (statement.keywords[i].name == "device" || statement.keywords[i].name == "out") continue;
    add([=](Statement& edited) { edited.keywords.erase(edited.keywords.begin() + i); });
  }
  const bool is_call =
      statement.form == Statement::Form::Function || statement.form == Statement::Form::Method;
  if (is_call && statement.operands.size() > 1 && statement.types.empty())
    add([](Statement& edited) { edited.operands.pop_back(); });
  // Each operand in turn: a plain number, or the most usual dtype.
  int count = 0;
  corpus::for_each_operand(statement, [&](const Operand& operand) {
    const int chosen = count++;
    const double* real =
        operand.kind == Operand::Kind::Number ? std::get_if<double>(&operand.number) : nullptr;
    const bool is_dtype = operand.kind == Operand::Kind::Constant && operand.text != "device";
    if (!is_dtype && (real == nullptr || *real == 2)) return;
    add([=](Statement& edited) {
      int seen = 0;
      corpus::for_each_operand(edited, [&](Operand& one) {
        if (seen++ == chosen)
          one = is_dtype ? Operand::of_dtype(DType::F32) : Operand::of_number(2.0);
      });
    });
  });
}

}  // namespace

Edits drop_program_results(const Subject& subject) {
  const Program& program = *subject.draft.program;
  Edits edits = {[](Draft& draft) {
    draft.program->backward.clear();
    for (corpus::ProgramInput& input : draft.program->inputs) input.requires_grad = false;
  }};
  for (const Chunk chunk : halves(program.outputs.size())) {
    edits.emplace_back([=](Draft& draft) {
      erase_chunk(draft.program->outputs, chunk);
      tidy(draft);
    });
  }
  return edits;
}

Edits remove_statements(const Subject& subject) {
  const std::size_t length = subject.draft.program->statements.size();
  Edits edits;
  for (std::size_t count = length / 2; count > 0; count /= 2) {
    edits.emplace_back([=](Draft& draft) { keep_first(draft, length - count); });
    edits.emplace_back([=](Draft& draft) { cut_out(draft, {0, count}); });
  }
  return edits;
}

Edits remove_inner_statements(const Subject& subject) {
  Edits edits;
  for (const Chunk chunk : halves(subject.draft.program->statements.size()))
    edits.emplace_back([=](Draft& draft) { cut_out(draft, chunk); });
  return edits;
}

Edits bypass_statements(const Subject& subject) {
  const std::vector<Statement>& statements = subject.draft.program->statements;
  Edits edits;
  for (std::size_t i = statements.size(); i-- > 0;) {
    const std::vector<int> read = corpus::variables_read(statements[i]);
    for (const int operand : std::set(read.begin(), read.end())) {
      edits.emplace_back([=](Draft& draft) {
        Program& program = *draft.program;
        const std::vector<int> results = program.statements[i].results;
        erase_chunk(program.statements, {i, 1});
        for (const int result : results) rename(program, result, operand);
        if (results.empty()) program.outputs.push_back(operand);
        tidy(draft);
      });
    }
  }
  return edits;
}

Edits fix_program_sizes(const Subject& /*subject*/) { return {write_out_sizes}; }

Edits simplify_statements(const Subject& subject) {
  const Program& program = *subject.draft.program;
  Edits edits = {[](Draft& draft) {
                   for (Statement& statement : draft.program->statements)
                     statement.autocast.reset();
                 },
                 [](Draft& draft) {
                   for (Statement& statement : draft.program->statements) statement.no_grad = false;
                 },
                 [](Draft& draft) {
                   for (corpus::ProgramInput& input : draft.program->inputs)
                     input.is_parameter = false;
                 },
                 [](Draft& draft) { draft.program->backward.clear(); }};
  for (std::size_t i = 0; i < program.inputs.size(); ++i) {
    edits.emplace_back([=](Draft& draft) {
      corpus::ProgramInput& input = draft.program->inputs[i];
      input.requires_grad = false;
      if (!input.is_number) return tidy(draft);
      for (Statement& statement : draft.program->statements) {
        corpus::for_each_operand(statement, [&](Operand& operand) {
          if (operand.kind == Operand::Kind::Variable && operand.variable == input.variable)
            operand = Operand::of_number(std::get<Scalar>(draft.nodes[i].arguments.back()));
        });
      }
    });
  }
  for (std::size_t i = 0; i < program.backward.size(); ++i) {
    edits.emplace_back([=](Draft& draft) { erase_chunk(draft.program->backward, {i, 1}); });
    edits.emplace_back([=](Draft& draft) {
      draft.program->backward[i] = {draft.program->backward[i].output, {1}};
    });
    edits.emplace_back([=](Draft& draft) { draft.program->backward[i].transposed = false; });
  }
  for (std::size_t i = 0; i < program.statements.size(); ++i)
    simplify_statement(program.statements[i], i, edits);
  return edits;
}

}  // namespace fissure::fuzz
