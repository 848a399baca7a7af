// How to run a pass, from its shape, the thread count and the CPU's cache. Never from timings.
#pragma once

#include "kernels/winograd/transforms.h"
#include "kernels/winograd/winograd.h"

namespace minitorch::MT_ISA {

// Transformed, tiles and filters are both several times their plain size. Tasks share out the more
// numerous of the two, and transform them piece by piece in their own cache.
enum class Split { tiles, filters };

struct Plan {
  Layer layer;
  const Scheme* scheme;
  int64_t tiles;
  Split split = Split::tiles;
  int threads = 1;
  int64_t tiles_at_once = 0, source_blocks_at_once = 0, target_blocks_at_once = 0;
  // Into how many parts the tiles go that are summed apart, for a weight gradient split by tiles.
  // A split by filters cuts them too, if threads outnumber panels.
  int64_t tile_shares = 1;
  bool own_copies = false;  // whether each thread transforms for itself what all of them read
  double cost = 0;
};

// The size of equal pieces of `total`, at most about `most`, whose count is a multiple of `step`.
int64_t even_piece(int64_t total, int64_t most, int64_t step = 1);

bool is_supported(const Winograd&);
bool beats_direct(const Winograd&, WinogradPass);

// The cheapest plan for a supported problem.
Plan plan_for(const Winograd&, WinogradPass);

}  // namespace minitorch::MT_ISA
