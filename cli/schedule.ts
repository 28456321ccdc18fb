import {
  controlSchedule,
  createSchedule,
  listSchedules,
  type ScheduleAction,
  type ScheduleListing,
  type ScheduleSettings,
  type ScheduleStatus,
} from '../client/schedules.ts';
import { escapeControlCharacters, formatDetails } from './text-table.ts';

function formatSchedule({
  name,
  cron,
  timeZone,
  paused,
  seriesDirectory,
  next,
  last,
}: ScheduleStatus): string {
  return formatDetails(`${name}: ${paused ? 'paused' : 'active'}`, {
    when: `${cron} (${timeZone})`,
    next:
      next?.toTemporalInstant().toZonedDateTimeISO(timeZone).toString({ timeZoneName: 'never' }) ??
      (paused ? undefined : 'never, because no date matches'),
    audits: seriesDirectory,
    last: last && `${last.asOf}: ${last.outcome}`,
  });
}

function printSchedules({ schedules, workerCount }: ScheduleListing): void {
  console.log(schedules.map(formatSchedule).join('\n\n') || 'This workspace has no schedules.');
  if (schedules.length === 0 || workerCount > 0) return;
  console.log('\nNo worker is running, so no audit will run. Start `crashcart worker` and keep it running.');
}

export async function handleScheduleCreateCommand(
  studyPath: string,
  settings: ScheduleSettings,
): Promise<void> {
  printSchedules(await createSchedule(studyPath, settings));
}

export async function handleScheduleListCommand(options: { workspace?: string }): Promise<void> {
  printSchedules(await listSchedules(options));
}

export const createScheduleActionHandler =
  (action: ScheduleAction) =>
  async (name: string, options: { workspace?: string }): Promise<void> => {
    const listing = await controlSchedule(action, name, options);
    if (action === 'delete')
      console.log(`Deleted ${escapeControlCharacters(name)}. Its audits are not deleted.`);
    else printSchedules(listing);
  };
