// The worker: it polls Temporal for a workspace's workflows and activities, and computes in a pool of threads.
import { aborted } from 'node:util';
import {
  DefaultLogger,
  type LogEntry,
  NativeConnection,
  type NativeConnectionOptions,
  Runtime,
  Worker,
  type WorkerOptions,
} from '@temporalio/worker';
import { createRunActivities } from './activities/runtime/pipeline-run.ts';
import { redactActivityErrors } from './activities/runtime/redact-errors.ts';
import { createScheduleActivities } from './activities/runtime/scheduled-run.ts';
import { ActivityThreadPool } from './activities/runtime/thread-pool.ts';
import { resolvePackagePath } from './lib/storage/package.ts';
import type { Workspace } from './lib/storage/workspace.ts';
import { getRunTaskQueue, getScheduleTaskQueue } from './lib/study/queues.ts';
import { planRun } from './workflows/study.ts';

export interface WorkerTarget {
  readonly workspace: Workspace;
  readonly connectionOptions: NativeConnectionOptions;
  readonly namespace: string;
}

export interface WorkerSettings {
  /** How many activities compute at once. */
  readonly jobs: number;
  /** Stops the worker. Running activities stop at once, and resume elsewhere from their checkpoints. */
  readonly signal: AbortSignal;
  /** Whether it also executes scheduled runs, which only a long-running worker should do. */
  readonly schedules?: boolean;
  readonly log?: (entry: LogEntry) => void;
}

let log: WorkerSettings['log'];
let isRuntimeInstalled = false;

/** A process has one Temporal runtime. Its signal handlers are off, because the commands install their own. */
function installRuntime(): void {
  if (isRuntimeInstalled) return;
  isRuntimeInstalled = true;
  Runtime.install({
    logger: new DefaultLogger('INFO', (entry) => log?.(entry)),
    shutdownSignals: [],
    telemetryOptions: { logging: { filter: { core: 'WARN', other: 'ERROR' }, forward: {} } },
  });
}

export async function runWorker(
  { workspace, connectionOptions, namespace }: WorkerTarget,
  settings: WorkerSettings,
): Promise<void> {
  const { jobs, signal } = settings;
  log = settings.log;
  installRuntime();
  await using stack = new AsyncDisposableStack();
  // The threads start while the connection opens.
  const pool = stack.use(new ActivityThreadPool(workspace, jobs));
  const connection = stack.adopt(await NativeConnection.connect(connectionOptions), (open) => open.close());
  const options: WorkerOptions = {
    connection,
    namespace,
    taskQueue: getRunTaskQueue(workspace),
    workflowBundle: { codePath: resolvePackagePath('dist/workflow-bundle.js') },
    activities: createRunActivities(workspace, pool),
    maxConcurrentActivityTaskExecutions: jobs,
    // Cancellation reaches an activity only in the response to a heartbeat.
    maxHeartbeatThrottleInterval: '1 second',
    // How long a workflow waits for a dead worker before another worker takes it over.
    stickyQueueScheduleToStartTimeout: '2 seconds',
  };
  const workers = [await Worker.create(options)];
  if (settings.schedules) {
    workers.push(
      await Worker.create({
        ...options,
        taskQueue: getScheduleTaskQueue(workspace),
        activities: redactActivityErrors(createScheduleActivities(workspace, planRun)),
        maxConcurrentActivityTaskExecutions: 4,
      }),
    );
  }
  // Each worker runs until the inner one stops, so a failure of either stops both.
  await workers.reduce((inner, worker) => worker.runUntil(inner), aborted(signal, signal));
}
