// The matrix products, one for each point.
#pragma once

#include "kernels/winograd/lookahead.h"

namespace minitorch::MT_ISA {

// Products run over whole groups of rows, so planes of tiles leave room for a last group.
constexpr int kRowGroup = 4;

// A register tile that is one register wide loads once for each multiply-add, so with AVX-512 it
// should span several blocks. But a CPU that multiplies at half width has time for those loads, and
// there the narrow tile wins: these sums are short, and its few stores hide behind the next tile.
inline bool tiles_span_blocks() { return MT_LANES == kBlock && !cpu_halves_avx512(); }

struct Product {
  const Layer& layer;
  int points;
  int64_t tiles;
  Range sources, targets;  // blocks, of which the planes start with the first
  bool add;                // to what the result holds
};

// outputs[tile][target] = sum over sources of inputs[tile][source] * filters[source][target]
void sum_over_sources(const Product&, Planes inputs, Planes filters, Planes outputs, Lookahead&);

// filters[source][target] = sum over tiles of inputs[tile][source] * grads[tile][target]
void sum_over_tiles(const Product&, Planes inputs, Planes grads, Planes filters, Lookahead&);

}  // namespace minitorch::MT_ISA
