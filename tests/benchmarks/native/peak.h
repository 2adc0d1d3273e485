// The register-only peak: multiply-adds on the widest vectors, with no load or store.
#pragma once

namespace bench {

/// Runs for about a millisecond, and returns how many floating-point operations that was.
double run_peak();

}  // namespace bench
