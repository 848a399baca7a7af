// What the transforms after a product will read or write.
#pragma once

#include "kernels/lookahead.h"
#include "kernels/winograd/transforms.h"

namespace minitorch::MT_ISA {

class TransformsAhead : public Lookahead {
 public:
  TransformsAhead(const Layer& layer, const Scheme& scheme) : layer_(layer), scheme_(scheme) {}

  // All the blocks of these tiles.
  void add_tiles(Operand array, Side, Range tiles);
  void add_filters(const float* weight, Range source_blocks, Range target_blocks);

 private:
  const Layer& layer_;
  const Scheme& scheme_;
};

}  // namespace minitorch::MT_ISA
