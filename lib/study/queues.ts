import { packageJson } from '../storage/package.ts';
import type { Workspace } from '../storage/workspace.ts';

/** Only workers on the same workspace and release poll this queue, so one run never mixes releases. */
export const getRunTaskQueue = ({ id }: Workspace): string => `crashcart-${id}-${packageJson.version}`;

/** This queue names no release, so schedules keep running after an upgrade. */
export const getScheduleTaskQueue = ({ id }: Workspace): string => `crashcart-${id}-schedules`;

export const getRunWorkflowId = ({ id }: Workspace, runId: string): string => `campaign-${id}-${runId}`;
