// The thread that owns one Python process. `Model.predictProba` is synchronous, so its own thread blocks while this
// one does the I/O and enforces the timeout. data/python/crashcart_server.py describes the wire format.
import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import { spawnProcessGroup } from '../../storage/process-group.ts';

export interface BridgeSettings {
  readonly program: string;
  readonly args: readonly string[];
  readonly workingDirectory: string;
  /** `hasStarted[0]` and `hasStopped[0]` change from 0 to 1. */
  readonly hasStarted: Int32Array;
  readonly hasStopped: Int32Array;
}

export interface BridgeRequest {
  readonly header: object;
  readonly buffers: Readonly<Record<string, ArrayBufferView>>;
  /** The maximum time between two frames. */
  readonly timeoutSeconds: number;
  /** Receives the request's frames. */
  readonly port: MessagePort;
  /** `isComplete[0]` becomes 1 after the last frame. */
  readonly isComplete: Int32Array;
}

export interface Frame {
  readonly type: 'progress' | 'checkpoint' | 'result' | 'error';
  readonly value?: unknown;
  readonly body?: Uint8Array<ArrayBuffer>;
  /** True for an error that the same request might not cause again. */
  readonly isTransient?: boolean;
}

const FRAME_PREFIX_LENGTH = 8;

const { program, args, workingDirectory, hasStarted, hasStopped } = workerData as BridgeSettings;
/** In the order in which Python answers them. */
const pendingRequests: Pick<BridgeRequest, 'port' | 'isComplete' | 'timeoutSeconds'>[] = [];
let timer: NodeJS.Timeout | undefined;
let stopReason: string | undefined;

function setFlag(flag: Int32Array): void {
  Atomics.store(flag, 0, 1);
  Atomics.notify(flag, 0);
}

function restartTimer(): void {
  clearTimeout(timer);
  if (pendingRequests.length === 0) return;
  const [{ timeoutSeconds }] = pendingRequests;
  const reason = `Python did not respond for ${timeoutSeconds} s, and was terminated. If it is only slow, raise \`timeout\``;
  timer = setTimeout(stopProcess, timeoutSeconds * 1000, reason);
}

function deliverFrame(frame: Frame): void {
  pendingRequests[0]?.port.postMessage(frame, frame.body ? [frame.body.buffer] : []);
  const completedRequest = ['result', 'error'].includes(frame.type) && pendingRequests.shift();
  if (completedRequest) setFlag(completedRequest.isComplete);
  restartTimer();
}

function stopProcess(reason: string): void {
  stopReason ??= reason;
  setFlag(hasStopped);
  killGroup();
  while (pendingRequests.length > 0) deliverFrame({ type: 'error', value: stopReason, isTransient: true });
}

const { child, killGroup } = spawnProcessGroup(program, args, workingDirectory);
child.on('error', ({ code }: NodeJS.ErrnoException) =>
  stopProcess(`the interpreter ${program} could not be started (${code}). Set \`python\` to its path`),
);
child.on('exit', (status, signal) =>
  stopProcess(
    `Python exited (${signal ?? `status ${status}`}) before it responded. Check its memory use and any native code`,
  ),
);
// A broken pipe means that the child has stopped, which `exit` reports.
child.stdin.on('error', () => undefined);
// Whatever the estimator prints is discarded, because it may contain patients' values.
child.stderr.resume();

let chunks: Buffer[] = [];
let bufferedLength = 0;
let requiredLength = FRAME_PREFIX_LENGTH;
child.stdout.on('data', (chunk: Buffer) => {
  chunks.push(chunk);
  bufferedLength += chunk.length;
  while (bufferedLength >= requiredLength) {
    const bytes = chunks.length === 1 ? chunks[0] : Buffer.concat(chunks);
    const bodyStart = FRAME_PREFIX_LENGTH + bytes.readUInt32LE(0);
    if (bytes.length > FRAME_PREFIX_LENGTH && bytes.toString('latin1', 8, 9) !== '{')
      return stopProcess(`${program} printed text at startup. Set \`python\` to the interpreter itself`);
    requiredLength = bodyStart + bytes.readUInt32LE(4);
    chunks = [bytes];
    if (bytes.length < requiredLength) return;
    const header = JSON.parse(bytes.toString('utf8', FRAME_PREFIX_LENGTH, bodyStart));
    deliverFrame({ ...header, body: new Uint8Array(bytes.subarray(bodyStart, requiredLength)) });
    chunks = [bytes.subarray(requiredLength)];
    bufferedLength -= requiredLength;
    requiredLength = FRAME_PREFIX_LENGTH;
  }
});

parentPort?.on('message', (request: BridgeRequest | 'stop') => {
  if (request === 'stop') {
    stopProcess('its Python process was stopped');
    // The thread ends once it has reaped the process.
    parentPort?.unref();
    return;
  }
  const { header, buffers, ...pendingRequest } = request;
  if (pendingRequests.push(pendingRequest) === 1) restartTimer();
  if (stopReason) return stopProcess(stopReason);
  const byteCounts = Object.fromEntries(
    Object.entries(buffers).map(([name, view]) => [name, view.byteLength]),
  );
  const headerBytes = Buffer.from(JSON.stringify({ ...header, byteCounts }));
  const prefix = Buffer.alloc(4);
  prefix.writeUInt32LE(headerBytes.length);
  child.stdin.write(Buffer.concat([prefix, headerBytes]));
  for (const { buffer, byteOffset, byteLength } of Object.values(buffers))
    for (let start = 0; start < byteLength; start += 2 ** 30)
      child.stdin.write(new Uint8Array(buffer, byteOffset + start, Math.min(2 ** 30, byteLength - start)));
});
setFlag(hasStarted);
