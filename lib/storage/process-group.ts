// Starts a program so that neither it nor its descendants outlive this process, even after SIGKILL.
import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';

/** The kernel closes the watchdog's stdin when its parent exits, whatever the cause. */
const WATCHDOG_SCRIPT = `process.stdin.on('close', () => process.kill(-process.argv[1], 'SIGKILL')).resume()`;

export interface ProcessGroup {
  readonly child: ChildProcessWithoutNullStreams;
  /** Sends SIGKILL to the program and its descendants. */
  killGroup(): void;
}

export function spawnProcessGroup(program: string, args: readonly string[], cwd: string): ProcessGroup {
  // On Windows, Node.js assigns a child that is not detached to a job object, which terminates it with the parent.
  const detached = process.platform !== 'win32';
  // Not execa, which on Windows runs any program that is not an .exe file through cmd.exe.
  const child = spawn(program, args, { cwd, detached, windowsHide: true });
  const { pid } = child;
  if (pid === undefined) return { child, killGroup: () => undefined };
  if (!detached) return { child, killGroup: () => void child.kill('SIGKILL') };

  // The watchdog is detached too, so that a signal to this process's group does not reach it.
  const watchdog = spawn(process.execPath, ['-e', WATCHDOG_SCRIPT, `${pid}`], {
    detached,
    stdio: ['pipe', 'ignore', 'ignore'],
    env: { ...process.env, NODE_OPTIONS: '' },
  }).on('error', (error) => child.emit('error', error));
  let isKilled = false;
  function killGroup(): void {
    // After the first call, the id may belong to another process group.
    if (isKilled) return;
    isKilled = true;
    try {
      process.kill(-Number(pid), 'SIGKILL');
    } catch {
      // Every process in the group has already exited.
    }
    watchdog.kill('SIGKILL');
  }
  return { child, killGroup };
}
