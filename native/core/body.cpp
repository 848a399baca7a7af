#include "core/body.h"

#include <cmath>

#include "core/arrays.h"
#include "core/chain.h"
#include "core/in_blocks.h"
#include "core/modes.h"
#include "runtime/allocator.h"

namespace minitorch {

py::object packed(Results& results) {
  if (results.size() <= 1) return results.size() ? std::move(results[0]).object() : py::none();
  py::tuple tuple(results.size());
  for (size_t i = 0; i < results.size(); ++i) tuple[i] = std::move(results[i]).object();
  return tuple;
}

Number Number::of(py::handle value) {
  if (PyFloat_Check(value.ptr())) {
    const double real = PyFloat_AS_DOUBLE(value.ptr());
    return {real, std::abs(real) < 0x1p63 ? int64_t(real) : INT64_MIN};
  }
  expect(PyLong_Check(value.ptr()), "the argument is a number");
  int overflow = 0;
  const int64_t whole = PyLong_AsLongLongAndOverflow(value.ptr(), &overflow);
  if (!overflow) return {double(whole), whole};
  const double real = PyLong_AsDouble(value.ptr());
  if (real == -1 && PyErr_Occurred()) throw py::error_already_set();
  return {real, int64_t(PyLong_AsUnsignedLongLongMask(value.ptr()))};
}

namespace {

constexpr int kMostArguments = 32;
constexpr int64_t kLeastUnlocked = 1 << 14;  // letting other threads in costs more than less work

void copy_elements(const Spec& spec, int dim, const char* from, char* to) {
  if (dim == spec.rank() || spec.is_contiguous) {
    std::memcpy(to, from, dim ? spec.itemsize : spec.bytes());
    return;
  }
  const int64_t step = spec.strides[dim] * spec.itemsize;
  for (int64_t i = 0; i < (step ? spec.shape[dim] : 1); ++i) {
    copy_elements(spec, dim + 1, from + i * step, to + i * step);
  }
}

// Native steps. The slots are the call's tensors, and then fresh ones: results and temporaries.
// `otherwise` serves a call in which one of `blocks` has become plain.
class Steps : public Body {
 public:
  using Blocks = std::vector<std::tuple<size_t, Ref<Spec>, py::object, std::optional<size_t>>>;

  Steps(std::vector<Ref<Spec>> specs, size_t operands, std::vector<std::shared_ptr<Step>> steps,
        std::vector<std::optional<size_t>> results, bool is_elementwise, bool fits_any_size,
        const Blocks& blocks = {}, std::shared_ptr<Body> otherwise = {})
      : specs_(std::move(specs)),
        operands_(operands),
        steps_(std::move(steps)),
        results_(std::move(results)),
        is_elementwise_(is_elementwise),
        fits_any_size_(fits_any_size),
        access_(specs_.size()),
        otherwise_(std::move(otherwise)) {
    expect(operands <= specs_.size(), "each operand has a spec");
    for (const auto& slot : results_) expect(!slot || *slot < specs_.size(), "a result is a slot");
    for (const auto& step : steps_) {
      expect(bool(step), "each step exists");
      work_ += step->work, fits_any_size_ &= bool(step->remake);
      for (const auto& [place, is_written, _] : step->uses) {
        expect(place.slot < specs_.size(), "a place is in a slot");
        const Spec &whole = *specs_[place.slot], &part = *place.spec;
        const int bytes = kElements[int(whole.element)].bytes;
        expect(part.itemsize == kElements[int(part.element)].bytes, "a step knows its dtypes");
        const int64_t room = whole.bytes() / bytes;  // of a complex slot, in real numbers
        expect(part.itemsize == bytes &&
                   (!part.span || (place.offset >= 0 && part.span <= room - place.offset)),
               "a place lies inside its slot");
        fits_any_size_ &= place.offset == 0;
        access_[place.slot] |= is_written ? kWritten : kRead;
        if (is_written && place.slot < operands && !std::ranges::count(targets_, place.slot)) {
          targets_.push_back(place.slot);
        }
      }
    }
    for (const auto& [slot, spec, order, signs] : blocks) {
      expect(otherwise_ && !fits_any_size && slot < specs_.size() &&
                 (!signs || (*signs >= operands && *signs < specs_.size())),
             "blocks are in slots");
      blocks_.push_back({slot, spec, order, signs, slot >= operands || access_[slot] & kWritten});
    }
  }

  void run(const Call& call, Results& results) const override {
    expect(call.tensors.size() == operands_, "the call fills the slots");
    Number numbers[kMostArguments];
    for (const auto& step : steps_) {
      for (const size_t i : step->arguments) {
        expect(i < call.arguments.size(), "the call has each argument");
        numbers[i] = Number::of(call.arguments[i]);
      }
    }
    bool may_wait = std::ranges::any_of(steps_, [](auto& step) { return is_worth_a_chain(*step); });
    if (may_wait || work_ >= kLeastUnlocked) lighten_chain();
    Slots slots;
    for (size_t slot = 0; slot < specs_.size(); ++slot) {
      slots.push(slot < operands_ ? call.tensors[slot] : Ref<Tensor>());
    }
    if (!open_blocks(call, slots)) return otherwise_->run(call, results);
    for (size_t slot = 0; slot < specs_.size(); ++slot) {
      if (!slots[slot]) slots[slot] = Tensor::empty(specs_[slot]);
      if (slot >= operands_ || !access_[slot]) continue;
      slots[slot]->make_plain();
      may_wait |= slots[slot]->storage->chains > 0;
    }
    if (!may_wait || !can_go_one_by_one(slots)) {
      run_now(steps_, slots, numbers);
    } else {
      for (size_t i = 0; i < steps_.size(); ++i) {
        if (!waits(steps_[i], slots, numbers)) run_now({&steps_[i], 1}, slots, numbers);
      }
    }
    close_blocks(call, slots);
    for (const auto& slot : results_) results.push(slot ? slots[*slot] : Ref<Tensor>());
  }

  bool fits_any_size() const override { return fits_any_size_; }

  std::shared_ptr<Body> resized(Resize& resize) const override {
    std::vector<std::shared_ptr<Step>> steps;
    for (const auto& step : steps_) steps.push_back(step->remake(resize));
    return std::make_shared<Steps>(resize(specs_), operands_, std::move(steps), results_,
                                   is_elementwise_, false);
  }

 private:
  using Slots = Small<Ref<Tensor>, 16>;
  static constexpr char kRead = 1, kWritten = 2;
  static constexpr size_t kMostOneByOne = 16;

  // Puts the values of blocked operands in their slots. A write outdates the signs.
  bool open_blocks(const Call& call, Slots& slots) const {
    for (const InBlocks& each : blocks_) {
      if (each.slot >= operands_) continue;
      if (!each.fits(*call.tensors[each.slot])) return false;
      const Blocked& blocked = *call.tensors[each.slot]->storage->blocked();
      slots[each.slot] = blocked.values;
      if (each.reads_signs()) slots[*each.signs] = blocked.signs;
    }
    for (const InBlocks& each : blocks_) {
      if (each.slot >= operands_ || !each.is_written) continue;
      call.tensors[each.slot]->storage->blocked()->signs = {};
    }
    return true;
  }

  // Puts the tensors back, and makes those of the results.
  void close_blocks(const Call& call, Slots& slots) const {
    for (const InBlocks& each : blocks_) {
      Ref<Tensor>& tensor = slots[each.slot];
      tensor = each.slot < operands_ ? call.tensors[each.slot] : each.around(tensor);
      Blocked* const blocked = tensor->storage->blocked();
      if (blocked && each.is_written && each.signs) blocked->signs = slots[*each.signs];
    }
  }

  // A slot's first element. No Python code may run between this and the use of it.
  char* start_of(size_t slot, const Slots& slots) const {
    const Tensor& tensor = *slots[slot];
    expect(tensor.spec == specs_[slot], "a call has the specs of its plan");
    expect(tensor.storage->is_writable || !(access_[slot] & kWritten), "a target is writable");
    expect(!tensor.storage->is_blocked || !access_[slot], "no other thread replaces an operand");
    return access_[slot] ? tensor.address() : nullptr;
  }

  static int64_t bytes_before(const Place& place) {
    return place.spec->span ? place.offset * place.spec->itemsize : 0;
  }

  // Not if an operand must be copied before the first of the steps.
  bool can_go_one_by_one(const Slots& slots) const {
    if (steps_.size() > kMostOneByOne) return false;
    Small<char*, 16> data;
    for (size_t slot = 0; slot < operands_; ++slot) data.push(start_of(slot, slots));
    for (size_t slot = 0; slot < operands_; ++slot) {
      if (access_[slot] == kRead && is_overwritten(slot, data.begin())) return false;
    }
    return true;
  }

  // Whether a chain has taken this step.
  bool waits(const std::shared_ptr<Step>& step, const Slots& slots, const Number* numbers) const {
    while (step->can_wait) {
      Small<Operand, 12> operands;
      for (const Step::Use& use : step->uses) {
        const size_t slot = use.place.slot;
        const Ref<Storage>& storage = slots[slot]->storage;
        operands.push({storage, start_of(slot, slots) - storage->data + bytes_before(use.place)});
      }
      const Answer answer = offer_to_chain(step, operands, numbers);
      if (answer != Answer::after_finishing) return answer == Answer::waits;
      finish_open_chain();
    }
    return false;
  }

  void run_now(std::span<const std::shared_ptr<Step>> steps, const Slots& slots,
               const Number* numbers) const {
    int64_t work = 0;
    for (const auto& step : steps) {
      work += step->work;
      for (const Step::Use& use : step->uses) {
        const Ref<Storage>& storage = slots[use.place.slot]->storage;
        if (storage->chains) finish_chains_on(storage, use.is_written);
        slots[use.place.slot]->storage->is_blank = false;
      }
    }
    const bool unlocks = work >= kLeastUnlocked;
    Small<char*, 16> data;
    Small<py::object, 8> keepers;
    for (size_t slot = 0; slot < specs_.size(); ++slot) {
      data.push(start_of(slot, slots));
      if (unlocks && slot < operands_) keepers.push(slots[slot]->storage->keeper());
    }
    std::optional<py::gil_scoped_release> unlocked;
    if (unlocks) unlocked.emplace();
    Small<std::unique_ptr<Scratch>, 2> copies;
    for (size_t slot = 0; slot < operands_ && !targets_.empty(); ++slot) {
      if (access_[slot] != kRead || !is_overwritten(slot, data.begin())) continue;
      char* const copy = copies.push(std::make_unique<Scratch>(specs_[slot]->bytes()))->as<char>();
      copy_elements(*specs_[slot], 0, std::exchange(data[slot], copy), copy);
    }
    for (const auto& step : steps) {
      Small<char*, 16> places;
      for (const Step::Use& use : step->uses) {
        places.push(data[use.place.slot] + bytes_before(use.place));
      }
      step->run({places.begin(), numbers});
    }
  }

  // Such an operand is read from a copy, unless each element is read just where it is written.
  bool is_overwritten(size_t slot, char* const* data) const {
    const Spec& spec = *specs_[slot];
    return std::ranges::any_of(targets_, [&](size_t target) {
      const Spec& written = *specs_[target];
      if (is_elementwise_ && data[slot] == data[target] && &spec == &written) return false;
      return spec.span && data[slot] < data[target] + written.bytes() &&
             data[target] < data[slot] + spec.bytes();
    });
  }

  std::vector<Ref<Spec>> specs_;
  size_t operands_;
  std::vector<std::shared_ptr<Step>> steps_;
  std::vector<std::optional<size_t>> results_;
  bool is_elementwise_, fits_any_size_;
  std::vector<char> access_;
  std::vector<size_t> targets_;
  std::vector<InBlocks> blocks_;
  std::shared_ptr<Body> otherwise_;
  int64_t work_ = 0;
};

// Another spec on the memory of the first tensor. It may slide with a position that the call gives.
class View : public Body {
 public:
  struct Slide {
    size_t argument;
    int64_t stride, low, high;
  };

  View(Ref<Spec> spec, int64_t offset, bool keeps_format,
       std::optional<std::tuple<size_t, int64_t, int64_t, int64_t>> slide, py::object complain)
      : spec_(spec), offset_(offset), keeps_format_(keeps_format), complain_(complain) {
    if (slide) slide_ = std::apply([](auto... parts) { return Slide{parts...}; }, *slide);
  }

  void run(const Call& call, Results& results) const override {
    expect(call.tensors.size() > 0, "a view is of a tensor");
    Tensor& source = *call.tensors[0];
    uint64_t offset = offset_;  // whoever reads the memory checks where this ends up
    if (slide_) {
      expect(slide_->argument < call.arguments.size(), "the call has the position");
      const Number position = Number::of(call.arguments[slide_->argument]);
      if (position.whole < slide_->low || position.whole > slide_->high) {
        minitorch::call(complain_, call.arguments);
        expect(false, "a position out of range is refused");
      }
      offset += uint64_t(position.whole) * slide_->stride;
    }
    if (!keeps_format_) source.make_plain();
    // The view's elements may be wider or narrower, as between complex numbers and their parts.
    const int64_t start = uint64_t(source.offset) * source.spec->itemsize;
    if (start % spec_->itemsize) refuse("misaligned_view", spec_, source.offset);
    results.push(source.view(spec_, start / spec_->itemsize + offset));
  }

 private:
  Ref<Spec> spec_;
  int64_t offset_;
  bool keeps_format_;
  std::optional<Slide> slide_;
  py::object complain_;
};

// A Python callable, which gets the call's arguments. Where a result does not have the spec that
// the rule has promised, `mend` gets the two.
class Kernel : public Body {
 public:
  Kernel(py::object kernel, std::vector<std::optional<Ref<Spec>>> promised, py::object mend)
      : kernel_(kernel), promised_(std::move(promised)), mend_(mend) {}

  void run(const Call& call, Results& results) const override {
    // The ops inside a kernel are nobody's business.
    const SwappedObject no_modes(modes.function_modes, nullptr);
    const Swapped no_subclasses(modes.subclasses_override, false);
    std::optional<ArraysOnOurMemory> arrays;
    if (std::ranges::any_of(call.tensors, [](const Ref<Tensor>& tensor) {
          return tensor->spec->bytes() >= ArraysOnOurMemory::kLeastBytes;
        })) {
      arrays.emplace();
    }
    const py::object returned = minitorch::call(kernel_, call.arguments);
    PyObject* const alone = returned.ptr();
    const Arguments found = PyTuple_Check(alone) ? items_of(alone) : Arguments(&alone, 1);
    expect(promised_.empty() || found.size() == promised_.size(), "a kernel gives each result");
    for (size_t i = 0; i < promised_.size(); ++i) {
      Ref<Tensor>& result = results.push(Ref<Tensor>::or_null(found[i]));
      if (result && promised_[i] && result->spec != *promised_[i] &&
          !std::ranges::count(call.tensors, result)) {
        result = Tensor::of(mend_(result, *promised_[i]));
      }
    }
  }

 private:
  py::object kernel_;
  std::vector<std::optional<Ref<Spec>>> promised_;
  py::object mend_;
};

template <class B, class... Parameters>
void add_body(py::module_& module, const char* name) {
  module.def(name, [](Parameters... parameters) -> std::shared_ptr<Body> {
    return std::make_shared<B>(std::move(parameters)...);
  });
}

const Submodule body_module("core", [](py::module_& m) {
  py::class_<Step, std::shared_ptr<Step>>(m, "Step");
  py::class_<Body, std::shared_ptr<Body>>(m, "Body").def(
      "__call__", [](const std::shared_ptr<Body>& body, py::args args) {
        expect(bool(body), "the body exists");
        const std::string roles;
        const Call call(Py_None, items_of(args.ptr()), nullptr, &roles);
        Results results;
        body->run(call, results);
        return packed(results);
      });
  add_body<Steps, std::vector<Ref<Spec>>, size_t, std::vector<std::shared_ptr<Step>>,
           std::vector<std::optional<size_t>>, bool, bool>(m, "steps");
  add_body<Steps, std::vector<Ref<Spec>>, size_t, std::vector<std::shared_ptr<Step>>,
           std::vector<std::optional<size_t>>, bool, bool, Steps::Blocks, std::shared_ptr<Body>>(
      m, "steps");
  add_body<View, Ref<Spec>, int64_t, bool,
           std::optional<std::tuple<size_t, int64_t, int64_t, int64_t>>, py::object>(m, "view");
  add_body<Kernel, py::object, std::vector<std::optional<Ref<Spec>>>, py::object>(m, "kernel");
});

}  // namespace

// An argument is a tuple that starts with its position.
Scalar Scalar::of(py::handle value) {
  if (!PyTuple_Check(value.ptr())) return {-1, Number::of(value)};
  const int position = py::reinterpret_borrow<py::tuple>(value)[0].cast<int>();
  expect(position >= 0 && position < kMostArguments, "an op has few arguments");
  return {position};
}

}  // namespace minitorch
