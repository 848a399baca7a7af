// Moves weights between their plain order and panels, which are [channel][tap][pitch]: for each
// term, the panel's lanes side by side.
#pragma once

#include "kernels/conv/product.h"

namespace minitorch::MT_ISA::direct {

// The weights between some source channels and a panel's own lanes. Tap t of the first channel and
// the first own lane is at data[t]. One of the two strides equals `taps`.
template <class Element>
struct Weights {
  const Element* data;
  const Element* limit;  // the end of the whole array: reading up to here is safe
  Range channels;
  int64_t taps, channel_stride, lane_stride;
};

// Lanes that are not the panel's own get arbitrary values.
void pack(const Weights<float>& weights, const Panel& panel, int64_t pitch, float* packed);

// The channels 2n and 2n + 1 share a word, in which a channel outside the range is zero. It needs
// as much room as the float version.
void pack(const Weights<int16_t>& weights, const Panel& panel, int64_t pitch, int32_t* packed);
// The same for the bits of bfloat16.
inline void pack(const Weights<int16_t>& weights, const Panel& panel, int64_t pitch,
                 float* packed) {
  pack(weights, panel, pitch, reinterpret_cast<int32_t*>(packed));
}

// Writes each own lane's terms side by side, the first lane's at `plain`.
template <class Word>
void unpack(const Word* packed, const Panel& panel, int64_t pitch, int64_t terms,
            int64_t lane_stride, OutputOf<Word> plain);

}  // namespace minitorch::MT_ISA::direct
