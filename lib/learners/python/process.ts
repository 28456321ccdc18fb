// A Python process that has imported one estimator. A thread keeps it between fits, until it has been idle for a while.

import { on } from 'node:events';
import { statSync } from 'node:fs';
import { MessageChannel, type MessagePort, receiveMessageOnPort, Worker } from 'node:worker_threads';
import { resolveModule, resolvePackagePath } from '../../storage/package.ts';
import { LearnerError } from '../fitting.ts';
import type { BridgeRequest, BridgeSettings, Frame } from './bridge-thread.ts';

export interface ProcessSettings {
  readonly python: string;
  readonly estimator: string;
  /** The first entry of `sys.path`. */
  readonly directory: string;
  readonly workingDirectory: string;
}

/** What determines an estimator's results, besides its parameters and data. */
export interface PythonEnvironment {
  readonly pythonVersion: string;
  /** The version of each imported package. */
  readonly packages: Readonly<Record<string, string>>;
  /** The `packages` that the estimator's name or its local modules refer to. */
  readonly directImports: readonly string[];
  readonly packageFiles: readonly string[];
  /** The imported files that belong to no installed package. */
  readonly sourceFiles: readonly string[];
}

export interface PythonRequest {
  readonly operation: 'import' | 'inspect' | 'fit' | 'predict' | 'save' | 'load' | 'release';
  readonly fields?: object;
  /** They are transferred, so the caller must not use them afterwards. */
  readonly buffers?: Readonly<Record<string, ArrayBufferView<ArrayBuffer>>>;
  readonly timeoutSeconds: number;
}

/** Shorter than the idle timeout of an activity thread, which must be alive to reap the process. */
const IDLE_TIMEOUT_MS = 30_000;
const THREAD_START_TIMEOUT_MS = 120_000;
const IMPORT_TIMEOUT_SECONDS = 300;

/** Tasks already run in parallel, and a sum's rounding can depend on the number of threads. */
const DEFAULT_ENVIRONMENT = {
  OMP_NUM_THREADS: '1',
  OPENBLAS_NUM_THREADS: '1',
  MKL_NUM_THREADS: '1',
  PYTHONHASHSEED: '0',
};

const createFlag = (): Int32Array => new Int32Array(new SharedArrayBuffer(4));

export class PythonProcess {
  readonly settings: ProcessSettings;
  readonly environment: PythonEnvironment;
  private readonly thread: Worker;
  private readonly hasStopped = createFlag();
  private readonly fileSignature: string;
  private readonly modelIds = new Set<number>();
  private nextModelId = 0;
  private readonly idleTimer = setTimeout(
    () => this.modelIds.size === 0 && this.stop(),
    IDLE_TIMEOUT_MS,
  ).unref();
  private isStopRequested = false;

  constructor(settings: ProcessSettings) {
    this.settings = settings;
    const { python, estimator, directory, workingDirectory } = settings;
    const workerData: BridgeSettings = {
      program: python,
      // -B keeps __pycache__ out of immutable artifacts.
      args: ['-B', resolvePackagePath('data/python/crashcart_server.py'), estimator, directory],
      workingDirectory,
      hasStarted: createFlag(),
      hasStopped: this.hasStopped,
    };
    this.thread = new Worker(resolveModule('./bridge-thread', import.meta.url), {
      workerData,
      env: { ...DEFAULT_ENVIRONMENT, ...process.env },
      execArgv: [],
    });
    this.thread.unref();
    try {
      if (Atomics.wait(workerData.hasStarted, 0, 0, THREAD_START_TIMEOUT_MS) === 'timed-out')
        throw new Error('The thread for a Python process did not start.');
      const { value } = this.callSync({ operation: 'import', timeoutSeconds: IMPORT_TIMEOUT_SECONDS });
      this.environment = value as PythonEnvironment;
    } catch (error) {
      this.stop();
      throw error;
    }
    this.fileSignature = this.computeFileSignature();
  }

  /** False if the process has stopped, or if a file that it imported has changed since. */
  get isReusable(): boolean {
    return !Atomics.load(this.hasStopped, 0) && this.computeFileSignature() === this.fileSignature;
  }

  private computeFileSignature(): string {
    const { sourceFiles, packageFiles } = this.environment;
    return [...sourceFiles, ...packageFiles]
      .map((file) => statSync(file, { throwIfNoEntry: false })?.ctimeMs)
      .join();
  }

  private createError({ operation }: PythonRequest, problem: unknown, isTransient = false): LearnerError {
    const { estimator, python } = this.settings;
    const advice = String(problem).startsWith('ModuleNotFoundError')
      ? ` Install it for ${python}, put it beside the study, or set \`python\` to an interpreter that has it.`
      : '';
    const action = operation === 'inspect' ? 'be constructed' : operation;
    const message = `The Python estimator ${estimator} failed to ${action}: ${String(problem).replace(/\.$/, '')}.${advice}`;
    return new LearnerError(message, isTransient);
  }

  private sendRequest(request: PythonRequest): { port: MessagePort; isComplete: Int32Array } {
    if (this.isStopRequested) throw this.createError(request, 'its Python process was stopped', true);
    const { operation, fields, buffers = {}, timeoutSeconds } = request;
    const { port1, port2 } = new MessageChannel();
    const isComplete = createFlag();
    const message: BridgeRequest = {
      header: { operation, ...fields },
      buffers,
      timeoutSeconds,
      port: port2,
      isComplete,
    };
    this.thread.postMessage(message, [port2, ...Object.values(buffers).map(({ buffer }) => buffer)]);
    this.idleTimer.refresh();
    return { port: port1, isComplete };
  }

  /** Blocks the calling thread until the request is complete, and returns its result. */
  callSync(request: PythonRequest): Frame {
    const { port, isComplete } = this.sendRequest(request);
    Atomics.wait(isComplete, 0, 0);
    let frame: Frame;
    do frame = receiveMessageOnPort(port)?.message;
    while (frame.type !== 'result' && frame.type !== 'error');
    port.close();
    if (frame.type === 'error') throw this.createError(request, frame.value, frame.isTransient);
    return frame;
  }

  /** Awaits `onFrame` for each intermediate frame. Stops the process if it throws or `signal` is aborted. */
  async call(
    request: PythonRequest,
    onFrame?: (frame: Frame) => Promise<void>,
    signal?: AbortSignal,
  ): Promise<void> {
    const { port } = this.sendRequest(request);
    let lastFrame: Frame | undefined;
    try {
      for await ([lastFrame] of on(port, 'message', { signal }) as AsyncIterable<[Frame]>) {
        if (lastFrame.type === 'result' || lastFrame.type === 'error') break;
        await onFrame?.(lastFrame);
      }
    } catch (error) {
      this.stop();
      throw signal?.aborted ? signal.reason : error;
    } finally {
      port.close();
    }
    if (lastFrame?.type === 'error') throw this.createError(request, lastFrame.value, lastFrame.isTransient);
  }

  /** Returns an id for a model in the process, which keeps running until the id is released. */
  allocateModelId(): number {
    this.modelIds.add(this.nextModelId);
    return this.nextModelId++;
  }

  releaseModel(modelId: number): void {
    if (!this.modelIds.delete(modelId) || this.isStopRequested) return;
    const fields = { model_id: modelId };
    this.sendRequest({ operation: 'release', fields, timeoutSeconds: IMPORT_TIMEOUT_SECONDS }).port.close();
  }

  stop(): void {
    this.isStopRequested = true;
    Atomics.store(this.hasStopped, 0, 1);
    this.thread.postMessage('stop');
  }
}

const processes = new Map<string, PythonProcess>();

/** Returns this thread's process for the settings, or starts one. Directories with the same `directoryKey` share it. */
export function getPythonProcess(
  settings: ProcessSettings,
  directoryKey = settings.directory,
): PythonProcess {
  const key = JSON.stringify([settings.python, settings.estimator, directoryKey]);
  if (!processes.get(key)?.isReusable) processes.set(key, new PythonProcess(settings));
  return processes.get(key) as PythonProcess;
}
