#include <algorithm>

#include "case_format/parse_parts.h"
#include "compiler/check.h"

namespace fissure::corpus {

bool ProgramReader::read(std::string_view text) {
  // A statement's own tokens, such as a string in single quotes, are none of Line's.
  const std::string_view start = text.substr(0, text.find_first_of("'\""));
  Line line(start);
  if (line.at_assignment()) {
    const std::string_view name = line.name();
    line.expect("=");
    if (line.peek() == "input" || line.peek() == "scalar_input") {
      read_input(name, line);
      line.expect_end();
      return true;
    }
  } else if (line.accept("output")) {
    do {
      program_.outputs.push_back(statements_.variable_named(line.name()));
    } while (line.accept(","));
    line.expect_end();
    return true;
  } else if (line.accept("backward")) {
    read_gradient(line);
    line.expect_end();
    return true;
  } else if (line.peek() == "style" || line.peek() == "call" || line.peek() == "end") {
    return false;
  }
  statements_.parse(text, program_.statements);
  return true;
}

void ProgramReader::read_input(std::string_view name, Line& line) {
  if (std::ranges::count(declarations_, name, &Declaration::name) > 0)
    refuse("there is already an input {}", excerpt(name));
  const bool is_number = line.name() == "scalar_input";
  ProgramInput input{statements_.declare(name), line.dtype(), is_number};
  input.is_parameter = !is_number && line.accept("parameter");
  input.requires_grad = !is_number && line.accept("requires_grad");
  if (input.requires_grad && !is_floating(part_of(input.dtype)))
    refuse("only a floating or complex input can require a gradient");
  program_.inputs.push_back(input);
  declarations_.push_back({name, input.dtype, is_number});
}

void ProgramReader::read_gradient(Line& line) {
  const std::string_view name = line.name();
  Gradient gradient{statements_.variable_named(name)};
  if (std::ranges::count(program_.outputs, gradient.output) == 0)
    refuse("{} is no output above this line", excerpt(name));
  line.expect("values");
  line.list("(", ")", [&] { gradient.values.push_back(line.real()); });
  if (gradient.values.empty()) refuse("values() needs at least one value");
  gradient.transposed = line.accept("transposed");
  program_.backward.push_back(std::move(gradient));
}

}  // namespace fissure::corpus
