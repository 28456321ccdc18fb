import { randomNormal } from 'd3-random';
import { uniformFloat64 } from 'pure-rand/distribution/uniformFloat64';
import { uniformInt } from 'pure-rand/distribution/uniformInt';
import { xoroshiro128plusFromState } from 'pure-rand/generator/xoroshiro128plus';
import { hashValue } from '../storage/hash.ts';

/** The study's seed followed by the identifiers of a computation, such as `[1, 'lstm', 2, 'epoch', 17]`. */
export type Seed = readonly (string | number)[];

export interface Random {
  /** In [0, 1). It is also a source for d3-random's other distributions. */
  uniform(): number;
  /** Standard normal. */
  normal(): number;
  /** An integer from 0 to `bound - 1`. */
  integer(bound: number): number;
  /** 32 random bits, to seed a kernel's own generator. */
  bits(): number;
  /** Shuffles in place. */
  shuffle<Items extends { length: number; [index: number]: unknown }>(items: Items): Items;
}

/** Creates a stream that depends only on `identity`, so that execution order, retries and threads change no draw. */
export function createRandomStream(...identity: Seed): Random {
  const digest = Buffer.from(hashValue(identity), 'hex');
  const generator = xoroshiro128plusFromState([0, 4, 8, 12].map((offset) => digest.readInt32LE(offset)));
  const uniform = (): number => uniformFloat64(generator);
  const integer = (bound: number): number => uniformInt(generator, 0, bound - 1);
  return {
    uniform,
    normal: randomNormal.source(uniform)(),
    integer,
    bits: () => generator.next(),
    shuffle(items) {
      for (let index = items.length - 1; index > 0; index--) {
        const swapIndex = integer(index + 1);
        [items[index], items[swapIndex]] = [items[swapIndex], items[index]];
      }
      return items;
    },
  };
}
