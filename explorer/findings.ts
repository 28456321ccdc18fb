// Lists a run's findings and critical zones, each with the query for its cases.
import { sort } from 'd3-array';
import { searchResultsTable } from '../lib/audits/responsiveness/tables.ts';
import { formatHeading, formatPercent } from '../lib/rendering/format.ts';
import { html } from '../lib/rendering/html.ts';
import { loadSections } from '../lib/report/sections.ts';
import { sortFindings } from '../lib/report/summary-chapter.ts';
import { ZoneIndex } from '../lib/test-cases/report/zones.ts';
import { responsivenessMetricsTable } from '../lib/test-cases/tables.ts';
import type { Api, CaseQuery, FindingItem } from './api.ts';
import type { ExplorerScope } from './scope.ts';

/** Lists the search's result and each critical zone for each model, the least often caught first. */
async function listZones({ results }: ExplorerScope): Promise<FindingItem[]> {
  const zoneIndex = await ZoneIndex.read(results);
  const zoneRows = await results.readTable(
    responsivenessMetricsTable,
    "metric = 'critical-caught' AND zone <> 'all' AND suite NOT IN ('observed', 'gradient') AND value IS NOT NULL",
  );
  const searchModels = new Set((await results.readTable(searchResultsTable)).map(({ model }) => model));
  return [
    ...searchModels.values().map((model) => ({
      tone: 'neutral',
      markup: html`<b>${model}</b>: the critical patients with the lowest risk that the search found`.markup,
      query: { kind: 'search' as const, model },
    })),
    ...sort(zoneRows, ({ value }) => value).map((row) => ({
      tone: 'neutral',
      markup:
        html`<b>${row.model}</b>: ${zoneIndex.formatLabel(row)} (${formatHeading(row.suite)}), ${formatPercent(row.value)} caught`
          .markup,
      query: {
        kind: 'test-cases' as const,
        model: row.model,
        suite: row.suite,
        attribute: row.attribute,
        zone: row.zone,
      },
    })),
  ];
}

export async function listFindings(scope: ExplorerScope): Promise<Api['listFindings'][1]> {
  const zones = await listZones(scope);
  /** A finding on test cases in general leads to the model's worst zone. */
  const completeQuery = (query: CaseQuery | undefined): CaseQuery | undefined =>
    query?.kind === 'test-cases' && !query.zone
      ? zones.find((zone) => zone.query?.kind === 'test-cases' && zone.query.model === query.model)?.query
      : query;
  const findings = sortFindings(
    (await loadSections(scope.results)).flatMap((section) => section.findings ?? []),
  );
  return {
    findings: findings.map(({ tone, text, cases }) => ({
      tone,
      markup: html`${text}`.markup,
      query: completeQuery(cases),
    })),
    zones,
  };
}
