// What a reduction or scan costs under a RowShape: the registers and shared memory of a block, and
// the time of the kernel.
#pragma once

#include "compiler/schedule/row_shape.h"

namespace fissure {

/// What the Body asks for, whatever the shape.
struct RowWork {
  bool scans = false;
  bool reads_cache = false;  // It joins the states that a kernel before it has just stored.
  int passes = 1;
  int terms = 0;
  int accesses = 0;
  int element_bytes = 0;  // Of the widest access that is streamed.

  // For each element.
  double streamed_bytes = 0;
  double gathered_bytes = 0;   // Loaded from addresses that depend on data.
  double broadcast_bytes = 0;  // Loaded, but shared with other rows.
  double stored_bytes = 0;
  double instructions = 0;           // If all values stay in registers.
  double repeated_instructions = 0;  // If each pass starts from the loads.
  double held_registers = 0;         // That are live between two passes.
  double column_registers = 0;

  double strip_instructions = 0;  // For each strip: its addresses, and the test of its bounds.

  // For each row.
  int exchanges = 0;  // The passes that end with a reduction, or the scans.
  int state_bytes = 0;
  int state_fields = 0;
  double merge_instructions = 0;  // For one merge of each state.
};

RowWork work_of(const RowBody& rows);

/// The sizes, in strips, that stand for all those of a plan.
struct RowExtents {
  std::int64_t rows = 1;
  std::int64_t elements = 1;
};

/// That a thread spends on keeping its strips and columns, and that it needs in all.
double holding_registers(const RowWork& work, const RowShape& shape);
int registers_of(const RowWork& work, const RowShape& shape);

/// For the states that threads hand each other, and in all. Neither is ever too little.
std::int64_t exchange_bytes_of(const RowWork& work, const RowShape& shape);
std::int64_t shared_bytes_of(const RowWork& work, const RowShape& shape);

/// With the second kernel, if there is one. `splits` is 0 if there are none.
double cycles_of(const DeviceDescription& device, const RowWork& work, const RowShape& shape,
                 RowExtents extents, std::int64_t splits);

}  // namespace fissure
