// Loads the WebAssembly kernels that the build compiles from kernels/, and manages their memory.
import { readFileSync } from 'node:fs';
import { InputError } from '../errors.ts';
import { resolvePackagePath } from './package.ts';

const PAGE_BYTES = 65536;
/** A cache line, so that no vector straddles two. */
const ALIGNMENT = 64;
const MEMORY_LIMIT = 2 ** 32 - PAGE_BYTES;

interface ArrayType<View> {
  readonly BYTES_PER_ELEMENT: number;
  new (buffer: ArrayBuffer, byteOffset: number, length: number): View;
}

/** An array in a kernel's memory. */
export interface KernelArray<View> {
  /** The byte offset to pass as a kernel's `usize` parameter. */
  readonly address: number;
  /** Read this property again after any `allocate`, because memory growth detaches earlier views. */
  readonly view: View;
}

/** One instance of a kernel. Its memory is separate from other instances', and is garbage-collected with it. */
export interface Kernel<Exports> {
  readonly exports: Exports;
  /** A zeroed array. The kernel itself must not allocate. */
  allocate<View extends ArrayBufferView>(Type: ArrayType<View>, length: number): KernelArray<View>;
  /** Calls the synchronous `callback`, then frees the arrays that it allocated. */
  withAllocationScope<Result>(callback: () => Result): Result;
}

/** The width in bits of the vectors that a build of a kernel is shaped for. Both builds give the same results. */
export type SimdWidth = 128 | 256;

/** The kernels that have a 256-bit build. Each needs a workload in simd-self-test.ts. */
export const WIDE_KERNEL_NAMES = ['networks', 'linear', 'neighbors'] as const;

export const getKernelPath = (name: string, simdWidth: SimdWidth): string =>
  resolvePackagePath(`dist/kernels/${name}${simdWidth === 128 ? '' : `-${simdWidth}`}.wasm`);

const moduleCache = new Map<string, WebAssembly.Module>();

/** A new instance of `kernels/<name>.ts`, which is compiled once in each thread. `selectSimdWidth` gives `simdWidth`. */
export function loadKernel<Exports>(name: string, simdWidth: SimdWidth = 128): Kernel<Exports> {
  const module = moduleCache.getOrInsertComputed(
    getKernelPath(name, simdWidth),
    (path) => new WebAssembly.Module(readFileSync(path)),
  );
  const { exports } = new WebAssembly.Instance(module);
  const memory = exports.memory as WebAssembly.Memory;
  // The first pages hold the kernel's constants. Address 0 stays unused, so that it can mean "none".
  let nextAddress = Math.max(memory.buffer.byteLength, ALIGNMENT);

  function reserveBytes(byteLength: number): number {
    const address = nextAddress;
    const end = address + Math.ceil(byteLength / ALIGNMENT) * ALIGNMENT;
    if (end > MEMORY_LIMIT) {
      throw new InputError(`The ${name} kernel needs more than its 4 GB limit. Use fewer rows or columns.`);
    }
    const memorySize = memory.buffer.byteLength;
    if (address < memorySize)
      new Uint8Array(memory.buffer, address, Math.min(end, memorySize) - address).fill(0);
    if (end > memorySize) memory.grow(Math.ceil((end - memorySize) / PAGE_BYTES));
    nextAddress = end;
    return address;
  }

  return {
    exports: exports as Exports,
    allocate(Type, length) {
      const address = reserveBytes(length * Type.BYTES_PER_ELEMENT);
      let view = new Type(memory.buffer, address, length);
      return {
        address,
        get view() {
          if (view.byteLength === 0) view = new Type(memory.buffer, address, length);
          return view;
        },
      };
    },
    withAllocationScope(callback) {
      const savedAddress = nextAddress;
      try {
        return callback();
      } finally {
        nextAddress = savedAddress;
      }
    },
  };
}
