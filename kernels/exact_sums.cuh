// Sums of floats with no rounding, so that atomics may add and take away their terms in any order.

// Word i counts units of 2^(32 i - 150), and a float goes into two words. It holds 2^31 terms, none negative.
struct ExactSum {
  static constexpr int WORDS = 9;
  u64 words[WORDS];

  struct Term {
    int word;
    u64 low, high;

    __device__ explicit Term(float value) {
      const unsigned bits = __float_as_uint(value), exponent = bits >> 23 & 0xff;
      const u64 units = exponent ? u64((bits & 0x7fffff) | 0x800000) << exponent % 32 : 0;
      word = exponent / 32, low = unsigned(units), high = units >> 32;
    }
  };

  __device__ void add(const Term& term) {
    if (term.low) atomicAdd(words + term.word, term.low);
    if (term.high) atomicAdd(words + term.word + 1, term.high);
  }
  __device__ void add(float value) { add(Term(value)); }

  // Only a value that was added.
  __device__ void remove(float value) {
    Term term(value);
    term.low = 0 - term.low, term.high = 0 - term.high;
    add(term);
  }

  // Of the sums that `lanes` adjacent lanes hold, together. It needs the whole warp.
  __device__ float value(int lanes) const {
    double sum = 0;
#pragma unroll 1
    for (int word = WORDS - 1; word >= 0; --word) sum = sum * 0x1p32 + double(team_sum(words[word], lanes));
    return float(sum * 0x1p-150);
  }
};
