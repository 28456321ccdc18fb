// The workflow bundle's entry point. Stored schedules and histories hold the names of these workflows, of their
// activities and of their payloads' keys, so those names must not change. In them, `campaign` is a run's id.
export { runCampaign } from './pipeline-run.ts';
export { reAudit } from './scheduled-run.ts';
export * from './stages.ts';
