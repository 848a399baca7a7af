#include "kernels/conv/packing.h"

namespace minitorch::MT_ISA::direct {
namespace {

// Shuffles see only bits, so integers travel as Vec too.
MT_INLINE Vec load_elements(const float* from) { return load(from); }
MT_INLINE Vec load_elements(const int16_t* from) { return (Vec)load_widened(from); }

template <class Element>
[[gnu::noinline]] Vec load_last_elements(const Element* from, const Element* limit) {
  Element padded[kLanes] = {};
  std::memcpy(padded, from, std::min<int64_t>(kLanes, limit - from) * sizeof(Element));
  return load_elements(padded);
}

template <class Element>
MT_INLINE Vec load_before(const Element* from, const Element* limit) {
  if (limit - from >= kLanes) [[likely]] {
    return load_elements(from);
  }
  return load_last_elements(from, limit);
}

// Packs `count` terms that lie side by side in each lane, starting at `data`. It loads whole
// vectors and drops what lies past the last term, so only the end of the array needs care.
template <class Element, class Word>
void transpose_terms(const Weights<Element>& w, const Element* data, int64_t count,
                     const Panel& panel, int64_t pitch, Word* packed) {
  for (int64_t first = 0; first < panel.vecs * kLanes; first += kLanes) {
    const int64_t lane = first - panel.own.begin, last = panel.own.size() - 1;
    const bool whole = lane >= 0 && lane + kLanes - 1 <= last;
    const int64_t safe_terms =
        whole ? w.limit - data - (lane + kLanes) * w.lane_stride - kLanes : 0;
    for (int64_t term = 0; term < count; term += kLanes) {
      Vec square[kLanes];
      if (term < safe_terms) {
        const Element* from = data + lane * w.lane_stride + term;
        unroll<kLanes>([&](int i) { square[i] = load_elements(from + i * w.lane_stride); });
      } else {
        Vec edge[kLanes];
        for (int i = 0; i < kLanes; ++i) {
          const int64_t nearest = std::clamp<int64_t>(lane + i, 0, last);
          edge[i] = load_before(data + nearest * w.lane_stride + term, w.limit);
        }
        unroll<kLanes>([&](int i) { square[i] = edge[i]; });
      }
      transpose(square);
      Word* to = packed + term * pitch + first;
      unroll<kLanes>([&](int i) {
        if (term + i < count) store_words(to + i * pitch, (VectorOf<Word>)square[i]);
      });
    }
  }
}

template <class Element, class Word>
void pack_words(const Weights<Element>& w, const Panel& panel, int64_t pitch, Word* packed) {
  constexpr int kChannelsAhead = 3;
  if (w.channel_stride == w.taps) {  // the forward pass: one transposition
    return transpose_terms(w, w.data, w.channels.size() * w.taps, panel, pitch, packed);
  }
  for (int64_t channel = 0; channel < w.channels.size(); ++channel) {
    const Element* from = w.data + channel * w.channel_stride;
    Word* to = packed + channel * w.taps * pitch;
    // These short, distant stretches defeat the processor's own prefetching.
    if (channel + kChannelsAhead < w.channels.size()) {
      for (int64_t i = 0; i < panel.own.size() * w.taps; i += 64 / sizeof(Element)) {
        __builtin_prefetch(from + kChannelsAhead * w.channel_stride + i);
      }
    }
    if (w.lane_stride == 1 && panel.own.begin == 0) {  // one tap: already in order
      for (int lane = 0; lane < panel.own.end; lane += kLanes) {
        store_words(to + lane, (VectorOf<Word>)load_before(from + lane, w.limit));
      }
    } else {
      transpose_terms(w, from, w.taps, panel, pitch, to);
    }
  }
}

}  // namespace

void pack(const Weights<float>& weights, const Panel& panel, int64_t pitch, float* packed) {
  pack_words(weights, panel, pitch, packed);
}

void pack(const Weights<int16_t>& weights, const Panel& panel, int64_t pitch, int32_t* packed) {
  pack_words(weights, panel, pitch, packed);
  const int64_t channels = weights.channels.size(), size = weights.taps * pitch;
  int32_t* to = packed;
  for (int64_t low = -(weights.channels.begin % 2); low < channels; low += 2, to += size) {
    for (int64_t i = 0; i < size; i += kLanes) {
      const int32_t* high = packed + (low + 1) * size + i;
      store_words(to + i, pair_up(low >= 0 ? load_words(high - size) : Bits{},
                                  low + 1 < channels ? load_words(high) : Bits{}));
    }
  }
}

template <class Word>
void unpack(const Word* packed, const Panel& panel, int64_t pitch, int64_t terms,
            int64_t lane_stride, OutputOf<Word> plain) {
  using Vector = VectorOf<Word>;
  for (int64_t first = 0; first < panel.vecs * kLanes; first += kLanes) {
    const Range own = panel.own.within({first, first + kLanes});
    for (int64_t term = 0; term < terms; term += kLanes) {
      const int count = std::min<int64_t>(terms - term, kLanes);
      Vec square[kLanes];
      unroll<kLanes>([&](int i) {
        square[i] = (Vec)load_words(packed + (term + std::min(i, count - 1)) * pitch + first);
      });
      transpose(square);
      for (int64_t lane = own.begin; lane < own.end; ++lane) {
        auto* to =
            reinterpret_cast<float*>(plain.data + (lane - panel.own.begin) * lane_stride + term);
        Vector value = (Vector)square[lane - first];
        if (plain.add) value += (Vector)load_first(to, count);
        store_first(to, (Vec)value, count);
      }
    }
  }
}

template void unpack(const float*, const Panel&, int64_t, int64_t, int64_t, OutputOf<float>);
template void unpack(const int32_t*, const Panel&, int64_t, int64_t, int64_t, OutputOf<int32_t>);

}  // namespace minitorch::MT_ISA::direct
