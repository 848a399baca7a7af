// PyTorch's distributions, draw for draw. A target is dense, and is filled in the order of memory.
#include "kernels/random.h"

#include <cmath>
#include <mutex>
#include <numbers>

#include "core/step.h"
#include "kernels/elements.h"
#include "runtime/pool.h"
#include "steps/variates.h"

namespace minitorch {
namespace {

void box_muller(double* pair) {
  const double radius = std::sqrt(-2 * std::log1p(-pair[1]));
  const double angle = 2 * std::numbers::pi * pair[0];
  pair[0] = radius * std::cos(angle), pair[1] = radius * std::sin(angle);
}

// A generator's state. Whoever holds the lock never waits for the GIL.
struct Stream {
  using Words = std::array<uint32_t, kTwisterWords>;

  void seed(uint32_t word) {
    const std::lock_guard held(lock);
    for (uint32_t i = 0; i < kTwisterWords; ++i) {
      twister.words[i] = word;
      word = 1812433253 * (word ^ word >> 30) + i + 1;
    }
    twister.position = kTwisterWords, spare_normal.reset();
  }

  std::tuple<Words, uint32_t, std::optional<double>> get() {
    const std::lock_guard held(lock);
    return {std::to_array(twister.words), twister.position, spare_normal};
  }

  void set(const Words& words, uint32_t position, std::optional<double> spare) {
    expect(position <= kTwisterWords, "the position is at most 624");
    const std::lock_guard held(lock);
    std::ranges::copy(words, twister.words);
    twister.position = position, spare_normal = spare;
  }

  // One number at a time, for whoever holds the lock.
  double uniform() {
    double drawn;
    random_kernels().uniform_double(twister, &drawn, 1, 0, 1);
    return drawn;
  }

  double normal() {
    if (spare_normal) return *std::exchange(spare_normal, {});
    double pair[] = {uniform(), uniform()};
    box_muller(pair);
    spare_normal = pair[1];
    return pair[0];
  }

  std::mutex lock;
  TwisterState twister{};
  std::optional<double> spare_normal;  // Box and Muller make two at a time
};
using Shared = std::shared_ptr<Stream>;

class Draw : public Step {
 public:
  void run(const Frame& frame) const override {
    const std::lock_guard held(stream_->lock);
    fill(frame, *stream_);
  }

 protected:
  Draw(Shared stream, const Place& target, std::initializer_list<Element> elements)
      : count_(target.spec->numel),
        element_(target.spec->element),
        target_(writes(target)),
        stream_(std::move(stream)) {
    expect(bool(stream_), "there is a stream");
    expect(target.spec->span == count_ && std::ranges::count(elements, element_),
           "the target is dense, and of a dtype that can be drawn");
  }

  virtual void fill(const Frame&, Stream&) const = 0;

  static constexpr int64_t kStrip = 1024;
  const int64_t count_;
  const Element element_;
  const int target_;

 private:
  Shared stream_;
};

// In [low, high), even after the values have become those of `rounded`.
class Uniform : public Draw {
 public:
  Uniform(Shared stream, const Place& target, py::handle low, py::handle high, Ref<Spec> rounded)
      : Draw(stream, target, {Element::float32, Element::float64}),
        low_(takes(low)),
        high_(takes(high)),
        rounded_(rounded->element) {}

 private:
  void fill(const Frame& frame, Stream& stream) const override {
    const double low = frame[low_].real, high = frame[high_].real;
    if (element_ == Element::float64) {
      return random_kernels().uniform_double(stream.twister, frame.at<double>(target_), count_, low,
                                             high);
    }
    float* const out = frame.at<float>(target_);
    random_kernels().uniform_float(stream.twister, out, count_, low, high);
    const auto wrap = [&]<class T>(T) {
      const float bound = widen(cast<T>(high)), near = bound - std::abs(bound) / 64 - 0x1p-24f;
      for (int64_t i = 0; i < count_; ++i) {
        if (out[i] >= near && widen(cast<T>(out[i])) == bound) out[i] = low;
      }
    };
    if (rounded_ == Element::float16) wrap(Float16{});
    if (rounded_ == Element::bfloat16) wrap(BFloat16{});
  }

  Scalar low_, high_;
  Element rounded_;
};

// Groups of 16 numbers. If they do not come out even, the last 16 are drawn again.
class NormalGroups : public Draw {
 public:
  NormalGroups(Shared stream, const Place& target, py::handle mean, py::handle deviation)
      : Draw(stream, target, {Element::float32, Element::float64}),
        mean_(takes(mean)),
        deviation_(takes(deviation)) {
    expect(count_ >= kNormalGroup, "there are 16 or more elements");
  }

 private:
  void fill(const Frame& frame, Stream& stream) const override {
    const auto draw = [&]<class T>(Distribution<T> normal) {
      normal(stream.twister, frame.at<T>(target_), count_, frame[mean_].real,
             frame[deviation_].real);
    };
    element_ == Element::float32 ? draw(random_kernels().normal_float)
                                 : draw(random_kernels().normal_double);
  }

  Scalar mean_, deviation_;
};

// Two numbers at a time. The stream keeps one that is left over.
class NormalPairs : public Draw {
 public:
  NormalPairs(Shared stream, const Place& target, py::handle mean, py::handle deviation)
      : Draw(stream, target, {Element::float64}),
        mean_(takes(mean)),
        deviation_(takes(deviation)) {}

 private:
  void fill(const Frame& frame, Stream& stream) const override {
    double *const out = frame.at<double>(target_), *const end = out + count_, *next = out;
    if (count_ && stream.spare_normal) *next++ = stream.normal();
    const int64_t pairs = (end - next) / 2;
    random_kernels().uniform_double(stream.twister, next, 2 * pairs, 0, 1);
    parallel_ranges(pairs, 40, [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) box_muller(next + 2 * i);
    });
    if (next + 2 * pairs < end) end[-1] = stream.normal();
    const double mean = frame[mean_].real, deviation = frame[deviation_].real;
    for (int64_t i = 0; i < count_; ++i) out[i] = out[i] * deviation + mean;
  }

  Scalar mean_, deviation_;
};

class Exponential : public Draw {
 public:
  Exponential(Shared stream, const Place& target, py::handle rate, double shortest)
      : Draw(stream, target, {Element::float64}), rate_(takes(rate)), shortest_(shortest) {}

 private:
  void fill(const Frame& frame, Stream& stream) const override {
    double* const out = frame.at<double>(target_);
    random_kernels().uniform_double(stream.twister, out, count_, 0, 1);
    const double rate = frame[rate_].real;
    parallel_ranges(count_, 15, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        // The difference is exact, and `log` is quicker than `log1p`.
        out[i] = std::max(shortest_, -std::log(1 - out[i]) / rate);
      }
    });
  }

  Scalar rate_;
  double shortest_;
};

// 0, or at probability p a prize. That is 1, or else 1 / p as a tensor like `scaled` computes it.
class Bernoulli : public Draw {
 public:
  Bernoulli(Shared stream, const Place& target, py::handle p, std::optional<Ref<Spec>> scaled)
      : Draw(stream, target, {Element::float32, Element::float64}), p_(takes(p)) {
    if (scaled) scaled_ = (*scaled)->element;
  }

 private:
  void fill(const Frame& frame, Stream& stream) const override {
    const double p = frame[p_].real;
    expect(p >= 0 && p <= 1, "p is between 0 and 1");
    const double prize = !scaled_ ? 1 : *scaled_ == Element::float32 ? 1 / float(p) : 1 / p;
    if (element_ == Element::float32) {
      return random_kernels().bernoulli(stream.twister, frame.at<float>(target_), count_, p, prize);
    }
    float won[kStrip];
    for (int64_t first = 0; first < count_; first += kStrip) {
      const int64_t size = std::min(count_ - first, kStrip);
      random_kernels().bernoulli(stream.twister, won, size, p, 1);
      for (int64_t i = 0; i < size; ++i) frame.at<double>(target_)[first + i] = won[i] * prize;
    }
  }

  Scalar p_;
  std::optional<Element> scaled_;
};

// Replaces each probability by 1 or 0.
class BernoulliEach : public Draw {
 public:
  BernoulliEach(Shared stream, const Place& target)
      : Draw(stream, target, {Element::float32, Element::float64}) {}

  void run(const Frame& frame) const override {
    element_ == Element::float32 ? check(frame.at<float>(target_))
                                 : check(frame.at<double>(target_));
    Draw::run(frame);
  }

 private:
  void check(const auto* p) const {
    const auto bad = std::find_if(p, p + count_, [](auto x) { return !(x >= 0 && x <= 1); });
    if (bad == p + count_) return;
    const py::gil_scoped_acquire locked;
    refuse("stray_value", "bernoulli_", double(*bad), 0, 0);
  }

  void fill(const Frame& frame, Stream& stream) const override {
    const auto draw = [&]<class T>(Distribution<T> uniform) {
      T* const p = frame.at<T>(target_);
      T draws[kStrip];
      for (int64_t first = 0; first < count_; first += kStrip) {
        const int64_t size = std::min(count_ - first, kStrip);
        uniform(stream.twister, draws, size, 0, 1);
        for (int64_t i = 0; i < size; ++i) p[first + i] = T(int(draws[i] < p[first + i]));
      }
    };
    element_ == Element::float32 ? draw(random_kernels().uniform_float)
                                 : draw(random_kernels().uniform_double);
  }
};

// In [low, high). The bounds count modulo 2^64, so equal ones stand for every integer.
class Integers : public Draw {
 public:
  Integers(Shared stream, const Place& target, py::handle low, py::handle high)
      : Draw(stream, target, {Element::int64}), low_(takes(low)), high_(takes(high)) {}

 private:
  static constexpr uint64_t kWideRange = 1 << 28;  // from which a number takes two words

  void fill(const Frame& frame, Stream& stream) const override {
    const uint64_t low = frame[low_].whole, range = frame[high_].whole - low;
    const bool is_wide = !range || range >= kWideRange;
    uint32_t words[2 * kStrip];
    for (int64_t first = 0; first < count_; first += kStrip) {
      const int64_t size = std::min(count_ - first, kStrip);
      int64_t* const out = frame.at<int64_t>(target_) + first;
      random_kernels().words(stream.twister, words, is_wide ? 2 * size : size);
      for (int64_t i = 0; i < size; ++i) {
        if (is_wide) {
          const uint64_t both = uint64_t{words[2 * i]} << 32 | words[2 * i + 1];
          out[i] = range ? low + both % range : both;
        } else {
          out[i] = low + words[i] % uint32_t(range);
        }
      }
    }
  }

  Scalar low_, high_;
};

class Permutation : public Draw {
 public:
  Permutation(Shared stream, const Place& target) : Draw(stream, target, {Element::int64}) {}

 private:
  void fill(const Frame& frame, Stream& stream) const override {
    if (count_ > UINT32_MAX) throw std::runtime_error("randperm: n must be less than 2^32");
    random_kernels().permutation(stream.twister, frame.at<int64_t>(target_), count_);
  }
};

// One variate for each element of the parameters.
template <auto variate, class... Places>
class Variates : public Draw {
 public:
  Variates(Shared stream, const Place& target, const Places&... parameters)
      : Draw(stream, target, {Element::float64}), parameters_{reads(parameters)...} {
    expect(((parameters.spec.get() == target.spec.get()) && ...),
           "the parameters have the target's spec");
  }

 private:
  void fill(const Frame& frame, Stream& stream) const override {
    const auto draw = [&](auto... parameter) {
      for (int64_t i = 0; i < count_; ++i) {
        frame.at<double>(target_)[i] = variate(stream, frame.at<double>(parameter)[i]...);
      }
    };
    std::apply(draw, parameters_);
  }

  std::array<int, sizeof...(Places)> parameters_;
};

template <auto variate, class... Places>
void add_variates(py::module_& m, const char* name) {
  add_step<Variates<variate, Places...>, Shared, Place, Places...>(m, name);
}

const Submodule random_steps("steps", [](py::module_& m) {
  py::class_<Stream, Shared>(m, "Stream")
      .def(py::init<>())
      .def("seed", &Stream::seed)
      .def("get", &Stream::get)
      .def("set", &Stream::set)
      .def("renew_lock_after_fork", [](Stream& stream) { std::construct_at(&stream.lock); });
  add_step<Uniform, Shared, Place, py::handle, py::handle, Ref<Spec>>(m, "uniform");
  add_step<NormalGroups, Shared, Place, py::handle, py::handle>(m, "normal_groups");
  add_step<NormalPairs, Shared, Place, py::handle, py::handle>(m, "normal_pairs");
  add_step<Exponential, Shared, Place, py::handle, double>(m, "exponential");
  add_step<Bernoulli, Shared, Place, py::handle, std::optional<Ref<Spec>>>(m, "bernoulli");
  add_step<BernoulliEach, Shared, Place>(m, "bernoulli_each");
  add_step<Integers, Shared, Place, py::handle, py::handle>(m, "integers");
  add_step<Permutation, Shared, Place>(m, "permutation");
  add_variates<variates::log_gamma<Stream>, Place>(m, "log_gamma_variates");
  add_variates<variates::poisson<Stream>, Place>(m, "poisson");
  add_variates<variates::binomial<Stream>, Place, Place>(m, "binomial");
});

}  // namespace
}  // namespace minitorch
