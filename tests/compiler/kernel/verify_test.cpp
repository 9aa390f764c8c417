#include "tests/compiler/kernel/assembler.h"

namespace fissure::kernel {
namespace {

TEST(KernelVerifier, NamesEachKindOfMistake) {
  using A = Assembler;
  const std::pair<std::string, void (*)(A&)> mistakes[] = {
      {"title", [](A& a) { a.kernel.title = "a(){}"; }},
      {"whole warps", [](A& a) { a.kernel.block_threads = 48; }},
      {"neither 32 nor 64", [](A& a) { a.kernel.index_bits = 16; }},
      {"shared buffer is empty", [](A& a) { a.shared(DType::F32, 0); }},
      {"too many bytes", [](A& a) { a.kernel.parameters.assign(513, Type::I64); }},
      {"not closed", [](A& a) { a.statement(Code::If, {a.constant(Type::Bool, 1)}); }},
      {"closes no scope", [](A& a) { a.statement(Code::End); }},
      {"register is not declared", [](A& a) { a.statement(Code::If, {7}); }},
      {"wider than its type", [](A& a) { a.constant(Type::I32, -1); }},
      {"operand has the wrong type",
       [](A& a) { a.op(Op::Add, {a.thread(), a.constant(Type::I32, 1)}); }},
      {"number of operands", [](A& a) { a.op(Op::Add, {a.thread()}); }},
      {"does not take", [](A& a) { a.op(Op::Neg, {a.constant(Type::F16, 0)}); }},
      {"does not take", [](A& a) { a.op(Op::Div, {a.thread(), a.thread()}); }},
      {"not pointwise", [](A& a) { a.op(Op::Sum, {a.constant(Type::F32, 0)}); }},
      {"narrow float", [](A& a) { a.cast(a.thread(), Type::BF16); }},
      {"not a variable", [](A& a) { a.statement(Code::Assign, {a.thread(), a.index(0)}); }},
      {"within 16 bytes", [](A& a) { a.load(a.global(DType::F64), a.thread(), 4); }},
      {"power of two", [](A& a) { a.load(a.global(DType::F32), a.thread(), 3); }},
      {"not a bool", [](A& a) { a.load(a.global(DType::F32), a.thread(), 1, a.thread()); }},
      {"atomic", [](A& a) { a.load(a.global(DType::F32), a.thread(), 1, kNoReg, Access::Atomic); }},
      {"not from global", [](A& a) { a.prefetch(a.shared(DType::F32, 32), a.thread()); }},
      {"read-only",
       [](A& a) { a.store(a.global(DType::I32, true), a.thread(), {a.constant(Type::I32, 0)}); }},
      {"result has the wrong type", [](A& a) { a.define(Type::F32, {.code = Code::ThreadIndex}); }},
      {"defined twice",
       [](A& a) {
         a.thread();
         a.kernel.body.push_back(a.kernel.body.back());
       }},
      {"not visible",
       [](A& a) {
         const Reg counter = a.emit(Code::Loop, {a.index(0), a.index(4), a.index(1)});
         a.statement(Code::End);
         a.op(Op::Neg, {counter});
       }},
  };
  for (const auto& [message, make] : mistakes) {
    Assembler a;
    EXPECT_NO_THROW(verify(a.kernel));
    make(a);
    EXPECT_THAT(failure_of([&] { verify(a.kernel); }), testing::HasSubstr(message));
  }
}

}  // namespace
}  // namespace fissure::kernel
