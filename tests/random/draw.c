/* Random numbers, from the SplitMix64 generator. */
#include "random.h"

uint64_t draw(struct rng *rng) {
  uint64_t z = rng->state += 0x9e3779b97f4a7c15;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
  z = (z ^ z >> 27) * 0x94d049bb133111eb;
  return z ^ z >> 31;
}

/* A hash of two numbers. */
uint64_t mix(uint64_t a, uint64_t b) { return draw(&(struct rng){draw(&(struct rng){a}) + b}); }

size_t below(struct rng *rng, size_t limit) { return draw(rng) % limit; }

size_t between(struct rng *rng, size_t least, size_t most) { return least + below(rng, most - least + 1); }

bool one_in(struct rng *rng, size_t n) { return below(rng, n) == 0; }

/* A size from 0 to `most`, log-uniform. Many lie at a power of two, or a header's length from one. */
size_t draw_size(struct rng *rng, size_t most) {
  if (most == 0 || one_in(rng, 24)) return 0;
  size_t power = (size_t)1 << below(rng, 64 - __builtin_clzll(most)), size;
  switch (below(rng, 6)) {
  case 0: size = power; break;
  case 1: size = power - 1 + below(rng, 3); break;
  case 2: size = power - below(rng, MIN(power, 72)); break;
  default: size = power + below(rng, power);
  }
  return MIN(size, most);
}

size_t draw_divisor(struct rng *rng, size_t n) {
  if (n == 0) return between(rng, 1, 6);
  size_t divisor = 1;
  for (size_t factor = 2; factor * factor <= n; factor++)
    for (; n % factor == 0; n /= factor)
      if (one_in(rng, 2)) divisor *= factor;
  return one_in(rng, 2) ? divisor * n : divisor;
}

/* The numbers below `count`: ascending, descending or shuffled. */
void draw_permutation(struct rng *rng, int *items, int count) {
  enum { UP, DOWN, SHUFFLED };
  size_t style = below(rng, 4);
  for (int i = 0; i < count; i++) items[i] = style == DOWN ? count - 1 - i : i;
  for (int i = 1; style >= SHUFFLED && i < count; i++) {
    int other = below(rng, i + 1), item = items[i];
    items[i] = items[other];
    items[other] = item;
  }
}

void draw_bytes(uint64_t key, char *bytes, size_t count) {
  struct rng rng = {key};
  uint64_t word;
  for (; count >= sizeof word; count -= sizeof word, bytes += sizeof word) {
    word = draw(&rng);
    memcpy(bytes, &word, sizeof word);
  }
  word = draw(&rng);
  if (count) memcpy(bytes, &word, count);
}
