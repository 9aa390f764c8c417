// The Python that times a call: for the worker of a target, and as the repro of a slow case.
#pragma once

#include "case_format/speed_limit.h"

namespace fissure::reports {

/// Given `device`, it binds `inputs`, and defines `measure(call)`, which gives the call's
/// microseconds and the copy rate in bytes per microsecond.
std::string timing_source(const corpus::Case& test_case, int call);

struct SpeedScript {
  std::string device;
  int call = 0;
  corpus::SpeedLimit limit;
  double floor_bytes = 0;
  double latency = 0;  // In microseconds, on top of the floor.
  // Each defines `call(*inputs)`.
  std::string source;
  std::string peer_source;
};

/// It measures the floor or the peer anew, and raises AssertionError beyond the limit.
std::string speed_repro(const corpus::Case& test_case, const SpeedScript& script);

}  // namespace fissure::reports
