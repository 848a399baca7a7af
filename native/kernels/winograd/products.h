// The matrix products, one for each point.
#pragma once

#include "kernels/winograd/lookahead.h"

namespace minitorch::MT_ISA {

// Products run over whole groups of rows, so planes of tiles leave room for a last group.
constexpr int kRowGroup = 4;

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
