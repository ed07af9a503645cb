// A Bloom filter small enough to watch. It shares only the idea with the real one.

export const BITS = 32;
const HASHES = 3;

// hash is FNV-1a, then MurmurHash3's finish to mix the low bits.
function hash(text) {
  let h = 0x811c9dc5;
  for (const byte of new TextEncoder().encode(text)) h = Math.imul(h ^ byte, 0x01000193);
  h = Math.imul(h ^ (h >>> 16), 0x85ebca6b);
  h = Math.imul(h ^ (h >>> 13), 0xc2b2ae35);
  return (h ^ (h >>> 16)) >>> 0;
}

// switchesOf returns a name's three switches. They are always distinct, so that
// there are three to see.
export function switchesOf(name) {
  const found = new Set();
  for (let seed = 0; found.size < HASHES; seed++) found.add(hash(`${seed}:${name}`) % BITS);
  return [...found].sort((a, b) => a - b);
}

export class Filter {
  on = new Set();
  // A real filter keeps no names. These are what tell a false "maybe" from a true one.
  names = new Set();

  add(name) {
    this.names.add(name);
    for (const bit of switchesOf(name)) this.on.add(bit);
  }

  // off returns those of a name's switches that are off. None means "maybe".
  off(name) {
    return switchesOf(name).filter((bit) => !this.on.has(bit));
  }

  // falseChance is the chance that three distinct switches, picked at random, are all on.
  falseChance() {
    let chance = 1;
    for (let i = 0; i < HASHES; i++) chance *= Math.max(0, this.on.size - i) / (BITS - i);
    return chance;
  }
}
